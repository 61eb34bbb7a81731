import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import net.minestom.server.Auth;
import net.minestom.server.MinecraftServer;
import net.minestom.server.event.GlobalEventHandler;
import net.minestom.server.event.player.AsyncPlayerConfigurationEvent;
import net.minestom.server.instance.InstanceContainer;

/**
 * A Minestom server on 127.0.0.1. It prints JSON lines, the first with its port.
 *
 * <p>Properties: {@code port} (default: any free one), {@code velocity} (a forwarding secret),
 * {@code bungee=true}, and {@code minestom.auth.url}, which turns online mode on. {@code network=true}
 * serves {@link Network}, whose click handler sleeps for {@code click_ms}, and whose figures the command
 * {@code counts} prints.
 *
 * <p>It reads commands from its input, and ends with that. {@code sleep MILLIS} holds up one tick,
 * and {@code report} prints what the referee has seen.
 */
public final class Main {
    private Main() {}

    private static Auth auth() {
        if (System.getProperty("velocity") != null) {
            return new Auth.Velocity(System.getProperty("velocity"));
        }
        if (Boolean.getBoolean("bungee")) {
            return new Auth.Bungee();
        }
        return System.getProperty("minestom.auth.url") == null ? new Auth.Offline() : new Auth.Online();
    }

    public static void main(String[] arguments) throws IOException {
        MinecraftServer server = MinecraftServer.init(auth());
        InstanceContainer world = MinecraftServer.getInstanceManager().createInstanceContainer();
        world.setGenerator(Hills::generate);
        GlobalEventHandler events = MinecraftServer.getGlobalEventHandler();
        AtomicInteger joins = new AtomicInteger();
        events.addListener(AsyncPlayerConfigurationEvent.class, event -> {
            event.setSpawningInstance(world);
            event.getPlayer().setRespawnPoint(Hills.spawn(joins.getAndIncrement()));
        });
        Referee referee = new Referee(events);
        long clickNanos = Duration.ofMillis(Long.getLong("click_ms", 0)).toNanos();
        Network network = Boolean.getBoolean("network") ? new Network(events, () -> sleep(clickNanos)) : null;
        server.start("127.0.0.1", Integer.getInteger("port", 0));
        System.out.printf("{\"port\": %d}%n", MinecraftServer.getServer().getPort());

        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            if (line.startsWith("sleep ")) {
                long nanos = Duration.ofMillis(Long.parseLong(line.substring("sleep ".length()))).toNanos();
                MinecraftServer.getSchedulerManager().scheduleNextTick(() -> sleep(nanos));
            } else if (line.equals("report")) {
                System.out.println(referee.report());
            } else if (line.equals("counts") && network != null) {
                System.out.println(network.report());
            }
        }
        System.exit(0);
    }

    private static void sleep(long nanos) {
        long end = System.nanoTime() + nanos;
        while (System.nanoTime() < end) {
            LockSupport.parkNanos(end - System.nanoTime());
        }
    }
}
