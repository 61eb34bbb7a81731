import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;
import net.kyori.adventure.key.Key;
import net.kyori.adventure.nbt.CompoundBinaryTag;
import net.kyori.adventure.text.Component;
import net.kyori.adventure.title.Title;
import net.minestom.server.MinecraftServer;
import net.minestom.server.component.DataComponents;
import net.minestom.server.coordinate.Pos;
import net.minestom.server.dialog.Dialog;
import net.minestom.server.dialog.DialogAction;
import net.minestom.server.dialog.DialogActionButton;
import net.minestom.server.dialog.DialogAfterAction;
import net.minestom.server.dialog.DialogInput;
import net.minestom.server.dialog.DialogMetadata;
import net.minestom.server.entity.Entity;
import net.minestom.server.entity.EntityType;
import net.minestom.server.entity.GameMode;
import net.minestom.server.entity.Player;
import net.minestom.server.entity.damage.Damage;
import net.minestom.server.entity.metadata.display.TextDisplayMeta;
import net.minestom.server.event.GlobalEventHandler;
import net.minestom.server.event.entity.EntityAttackEvent;
import net.minestom.server.event.inventory.InventoryPreClickEvent;
import net.minestom.server.event.player.AsyncPlayerConfigurationEvent;
import net.minestom.server.event.player.PlayerBlockBreakEvent;
import net.minestom.server.event.player.PlayerBlockPlaceEvent;
import net.minestom.server.event.player.PlayerConfigCustomClickEvent;
import net.minestom.server.event.player.PlayerEntityInteractEvent;
import net.minestom.server.event.player.PlayerSpawnEvent;
import net.minestom.server.event.player.PlayerUseItemEvent;
import net.minestom.server.instance.Instance;
import net.minestom.server.instance.InstanceContainer;
import net.minestom.server.instance.block.Block;
import net.minestom.server.inventory.Inventory;
import net.minestom.server.inventory.InventoryType;
import net.minestom.server.item.ItemStack;
import net.minestom.server.item.Material;
import net.minestom.server.network.packet.server.common.ShowDialogPacket;
import net.minestom.server.tag.Tag;

/**
 * A network in small: a login dialog, a lobby with a compass menu and a guide, and a game world with
 * fights, building and a merchant. It counts what players do there.
 */
final class Network {
    private static final Pos SPAWN = new Pos(0.5, 64, 0.5);
    private static final long IMMUNE_TICKS = 10;
    private static final Tag<Boolean> HAS_CHOSEN = Tag.Boolean("has_chosen").defaultValue(false);
    private static final Tag<Long> IMMUNE_UNTIL = Tag.Long("immune_until").defaultValue(0L);

    private final Map<String, Integer> counts = new ConcurrentSkipListMap<>();
    private final Map<Player, CompletableFuture<String>> passwords = new ConcurrentHashMap<>();
    private final Instance lobby = flatWorld();
    private final Instance game = flatWorld();
    private final Entity guide = npc(lobby, 8);
    private final Entity merchant = npc(game, 4);
    private final Runnable clickWork;

    Network(GlobalEventHandler events, Runnable clickWork) {
        this.clickWork = clickWork;
        // One has a name of its own, and the other a text that floats over it.
        guide.set(DataComponents.CUSTOM_NAME, Component.text("Guide"));
        Entity label = new Entity(EntityType.TEXT_DISPLAY);
        label.editEntityMeta(TextDisplayMeta.class, meta -> meta.setText(Component.text("Merchant")));
        label.setNoGravity(true);
        label.setInstance(game, merchant.getPosition().add(0, 2.2, 0));

        events.addListener(AsyncPlayerConfigurationEvent.class, this::askForPassword);
        events.addListener(PlayerConfigCustomClickEvent.class, event -> {
            if (event.getPayload() instanceof CompoundBinaryTag inputs) {
                passwords.get(event.getPlayer()).complete(inputs.getString("password"));
            }
        });
        events.addListener(PlayerSpawnEvent.class, this::welcome);
        events.addListener(PlayerUseItemEvent.class, event -> open(event.getPlayer(), "Choose a game", "Survival"));
        events.addListener(PlayerEntityInteractEvent.class, this::talk);
        events.addListener(InventoryPreClickEvent.class, this::click);
        events.addListener(EntityAttackEvent.class, this::attack);
        events.addListener(PlayerBlockPlaceEvent.class, _ -> count("blocks_placed"));
        events.addListener(PlayerBlockBreakEvent.class, event -> {
            event.setCancelled(!event.getBlock().compare(Block.DEEPSLATE));
            count(event.isCancelled() ? "digs_refused" : "blocks_dug");
        });
    }

    String report() {
        return counts.entrySet().stream()
                .map(count -> "\"%s\": %d".formatted(count.getKey(), count.getValue()))
                .collect(Collectors.joining(", ", "{", "}"));
    }

    private void count(String name) {
        counts.merge(name, 1, Integer::sum);
    }

    private static Instance flatWorld() {
        InstanceContainer world = MinecraftServer.getInstanceManager().createInstanceContainer();
        world.setGenerator(unit -> unit.modifier().fillHeight(48, SPAWN.blockY(), Block.GRASS_BLOCK));
        return world;
    }

    private static Entity npc(Instance world, int east) {
        Entity npc = new Entity(EntityType.VILLAGER);
        npc.setNoGravity(true);
        npc.setInstance(world, SPAWN.add(east, 0, 0)).join();
        return npc;
    }

    private void askForPassword(AsyncPlayerConfigurationEvent event) {
        Player player = event.getPlayer();
        DialogInput input = new DialogInput.Text("password", 200, Component.text("Password"), true, "", 32, null);
        DialogMetadata form = new DialogMetadata(
                Component.text("Log in"), null, false, false, DialogAfterAction.CLOSE, List.of(), List.of(input));
        DialogAction submit = new DialogAction.DynamicCustom(Key.key("network:login"), null);
        CompletableFuture<String> password = new CompletableFuture<>();
        passwords.put(player, password);
        player.sendPacket(new ShowDialogPacket(
                new Dialog.Notice(form, new DialogActionButton(Component.text("Go"), null, 150, submit))));
        if (!password.completeOnTimeout("", 60, TimeUnit.SECONDS).join().equals("secret-" + player.getUsername())) {
            player.kick(Component.text("Wrong password"));
        }
        passwords.remove(player);
        event.setSpawningInstance(lobby);
        player.setRespawnPoint(SPAWN);
    }

    private void welcome(PlayerSpawnEvent event) {
        Player player = event.getPlayer();
        player.setGameMode(GameMode.SURVIVAL);
        player.setInstantBreak(true);
        player.getInventory().setItemStack(0, ItemStack.of(Material.COMPASS));
        player.getInventory().setItemStack(1, ItemStack.of(Material.DEEPSLATE, 64));
        String place = event.getInstance() == lobby ? "lobby" : "game";
        player.showTitle(Title.title(Component.translatable("network.welcome", "Welcome to the %s")
                .arguments(Component.text(place)), Component.empty()));
        count(place + "_joins");
    }

    private static void open(Player player, String title, String name) {
        Inventory menu = new Inventory(InventoryType.CHEST_3_ROW, title);
        ItemStack item = ItemStack.of(Material.PLAYER_HEAD).withLore(Component.text("Click")).withGlowing(true);
        menu.setItemStack(4, item.withCustomName(Component.text("Nothing")).withMaxStackSize(3).withoutExtraTooltip());
        menu.setItemStack(13, item.withCustomName(Component.text(name)));
        player.openInventory(menu);
    }

    private void talk(PlayerEntityInteractEvent event) {
        Player player = event.getPlayer();
        if (event.getTarget() == merchant) {
            open(player, "Shop", "Bread");
        } else if (event.getTarget() == guide && player.getTag(HAS_CHOSEN)) {
            player.setInstance(game, SPAWN);
        }
    }

    private void click(InventoryPreClickEvent event) {
        Player player = event.getPlayer();
        event.setCancelled(true);
        count("clicks_sent");
        clickWork.run();
        if (event.getSlot() == 13 && player.getInstance() == lobby) {
            player.setTag(HAS_CHOSEN, true);
            player.closeInventory();
        } else if (event.getSlot() == 13) {
            player.sendMessage("You bought bread");
        }
    }

    private void attack(EntityAttackEvent event) {
        count("attacks_sent");
        long tick = game.getWorldAge();
        if (event.getTarget() instanceof Player victim && victim.getTag(IMMUNE_UNTIL) <= tick) {
            victim.setTag(IMMUNE_UNTIL, tick + IMMUNE_TICKS);
            victim.damage(Damage.fromEntity(event.getEntity(), 1));
            victim.heal();
            double yaw = Math.toRadians(event.getEntity().getPosition().yaw());
            victim.takeKnockback(0.4f, Math.sin(yaw), -Math.cos(yaw));
            count("hits_landed");
        }
    }
}
