import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Predicate;
import net.kyori.adventure.text.Component;
import net.minestom.server.coordinate.Pos;
import net.minestom.server.entity.Player;
import net.minestom.server.event.GlobalEventHandler;
import net.minestom.server.event.player.PlayerDisconnectEvent;
import net.minestom.server.event.player.PlayerMoveEvent;
import net.minestom.server.instance.Instance;
import net.minestom.server.instance.block.Block;

/** Minestom checks no move, so this sets back those into a block, and kicks for floating as the game does. */
final class Referee {
    private static final int MOST_FLOATING_MOVES = 80;
    private static final double HALF_WIDTH = 0.299;

    private final Map<Player, Integer> floatingMoves = new ConcurrentHashMap<>();
    private final AtomicInteger moves = new AtomicInteger();
    private final AtomicInteger refused = new AtomicInteger();

    Referee(GlobalEventHandler events) {
        events.addListener(PlayerMoveEvent.class, this::check);
        events.addListener(PlayerDisconnectEvent.class, event -> floatingMoves.remove(event.getPlayer()));
    }

    String report() {
        return "{\"moves\": %d, \"refused\": %d}".formatted(moves.get(), refused.get());
    }

    private static boolean isRock(Block block) {
        return block.compare(Block.GRASS_BLOCK) || block.compare(Block.DEEPSLATE);
    }

    /** A chunk that is not loaded counts as air. */
    private static boolean touches(Instance world, Pos at, Predicate<Block> kind) {
        for (int corner = 0; corner < 4; corner++) {
            Pos point = at.add(corner % 2 == 0 ? -HALF_WIDTH : HALF_WIDTH, 0, corner < 2 ? -HALF_WIDTH : HALF_WIDTH);
            if (world.isChunkLoaded(point) && kind.test(world.getBlock(point))) {
                return true;
            }
        }
        return false;
    }

    private void check(PlayerMoveEvent event) {
        Player player = event.getPlayer();
        Instance world = event.getInstance();
        Pos to = event.getNewPosition();
        moves.incrementAndGet();
        if (touches(world, to.add(0, 0.01, 0), Referee::isRock)) {
            refused.incrementAndGet();
            event.setCancelled(true);
            return;
        }
        Predicate<Block> holds = block -> isRock(block) || block.compare(Block.WATER);
        if (to.y() < player.getPosition().y() - 1 / 32.0 || touches(world, to.sub(0, 0.55, 0), holds)) {
            floatingMoves.remove(player);
        } else if (floatingMoves.merge(player, 1, Integer::sum) > MOST_FLOATING_MOVES) {
            player.kick(Component.text("Flying is not enabled on this server"));
        }
    }
}
