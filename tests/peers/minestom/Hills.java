import net.minestom.server.coordinate.Point;
import net.minestom.server.coordinate.Pos;
import net.minestom.server.instance.block.Block;
import net.minestom.server.instance.generator.GenerationUnit;
import net.minestom.server.instance.generator.UnitModifier;

/** Endless hills with lakes, tall grass and posts. */
final class Hills {
    private static final int SEA_LEVEL = 61;
    /** Players spawn in parties that are out of each other's view, so that the work grows linearly. */
    private static final int PARTY = 8;
    private static final int PARTIES_PER_ROW = 5;
    private static final int BLOCKS_BETWEEN_PARTIES = 160;

    private Hills() {}

    /** The lowest free block of a column. */
    private static int surface(int x, int z) {
        return (int) Math.floor(64 + 4 * Math.sin(x / 13.0) * Math.cos(z / 17.0) + 2 * Math.sin((x + z) / 7.0));
    }

    static Pos spawn(int player) {
        int party = player / PARTY % (PARTIES_PER_ROW * PARTIES_PER_ROW);
        int x = party % PARTIES_PER_ROW * BLOCKS_BETWEEN_PARTIES;
        int z = party / PARTIES_PER_ROW * BLOCKS_BETWEEN_PARTIES;
        return new Pos(x + 0.5, Math.max(surface(x, z), SEA_LEVEL), z + 0.5);
    }

    static void generate(GenerationUnit unit) {
        UnitModifier blocks = unit.modifier();
        Point corner = unit.absoluteStart();
        int bedrockTop = 48;
        blocks.fillHeight(corner.blockY(), bedrockTop, Block.STONE);
        for (int x = corner.blockX(); x < corner.blockX() + 16; x++) {
            for (int z = corner.blockZ(); z < corner.blockZ() + 16; z++) {
                int surface = surface(x, z);
                for (int y = bedrockTop; y < Math.max(surface, SEA_LEVEL); y++) {
                    blocks.setBlock(x, y, z, y < surface ? Block.GRASS_BLOCK : Block.WATER);
                }
                if (surface < SEA_LEVEL) {
                    continue;
                }
                if (Math.floorMod(x, 16) == 5 && Math.floorMod(z, 16) == 9) {
                    blocks.setBlock(x, surface, z, Block.DEEPSLATE);
                    blocks.setBlock(x, surface + 1, z, Block.DEEPSLATE);
                } else if (Math.floorMod(x * 3 + z, 7) == 0) {
                    // Late in the numbering of states, so that a wrong table takes it for a solid block.
                    blocks.setBlock(x, surface, z, Block.FIREFLY_BUSH);
                }
            }
        }
    }
}
