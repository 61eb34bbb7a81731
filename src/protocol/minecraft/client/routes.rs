//! The one list of the packets that a bot reads after its login: when it wants each, and what it does.

use super::receive::Fault;
use super::{Features, Handler, Player, chat, factory::Shared, movement, relay};
use crate::model::{Moment, Output};
use crate::protocol::minecraft::ids::Clientbound::{self, *};
use crate::protocol::minecraft::ids::{Ids, Serverbound, State};
use crate::protocol::minecraft::terrain::View;
use crate::protocol::minecraft::text;
use crate::protocol::minecraft::wire::{Fields, Interest, Interests};

/// What a bot that plays may want of each packet id.
pub fn interests(ids: &Ids<Clientbound>, features: &Features) -> Interests {
    std::array::from_fn(|id| match ids.packet(State::Play, id as i32) {
        Some(packet) if features.reads(packet, true) => Interest::All,
        Some(RelEntityMove | EntityMoveLook | EntityTeleport | SyncEntityPosition) => {
            Interest::Watched
        }
        Some(packet) if has_route(packet) || View::may_want(packet) => Interest::All,
        _ => Interest::None,
    })
}

/// Makes `Player::wants` of each row's condition, and `Handler::on_play` of its action. A condition
/// sees only the packet's first 32 bytes, since an unwanted one is neither decrypted nor inflated.
/// A packet with no row goes to the terrain.
macro_rules! routes {
    (
        |$handler:ident, $player:ident, $shared:ident, $packet:ident, $fields:ident, $arrived:ident|
        $($packets:pat $(if $condition:expr)? => $action:expr,)*
    ) => {
        fn has_route(packet: Clientbound) -> bool {
            matches!(packet, $($packets)|*)
        }

        impl Player {
            #[inline]
            pub fn wants(
                &mut self,
                $shared: &Shared,
                $packet: Clientbound,
                mut $fields: Fields<'_>,
                $arrived: Moment,
            ) -> bool {
                let $player = self;
                match $packet {
                    $($packets => true $(&& $condition)?,)*
                    _ => ($player.terrain.as_mut())
                        .is_some_and(|view| view.wants($packet, $fields, $arrived)),
                }
            }
        }

        impl Handler<'_> {
            /// For the configuration state too, which shares most of its packets with play.
            pub fn on_play(
                &mut self,
                $packet: Clientbound,
                mut $fields: Fields<'_>,
                $arrived: Moment,
            ) -> Result<(), Fault> {
                let $handler = self;
                let $player = &mut *$handler.player;
                match $packet {
                    $($packets => _ = $action,)*
                    _ => $handler.learn_terrain($packet, $fields, $arrived),
                }
                Ok(())
            }
        }
    };
}

routes! { |handler, player, shared, packet, fields, arrived|
    RelEntityMove | EntityMoveLook if relay::watches(&player.relay, fields) =>
        relay::stepped(&mut player.relay, fields, &mut handler.writer)?,
    EntityTeleport | SyncEntityPosition if relay::watches(&player.relay, fields) =>
        relay::jumped(&mut player.relay, packet, fields, &mut handler.writer)?,
    NamedEntitySpawn | SpawnEntity
        if player.relay.has_room() && (packet == NamedEntitySpawn || shared.dialect.configures) =>
        relay::appeared(&mut player.relay, packet, fields, arrived, &handler.writer)?,
    EntityDestroy | DestroyEntity if player.relay.watched().len() > 0 =>
        relay::vanished(&mut player.relay, packet, fields)?,
    EntityVelocity if fields.varint() == Ok(player.entity) =>
        movement::knock_back(fields, &mut handler.writer)?,

    UpdateTime => player.clock.update(fields, arrived, &mut handler.writer)?,
    PingResponse => player.probes.ponged(fields.i64()?, &mut handler.writer),
    Statistics => {
        player.clock.note_game_loop(arrived);
        player.probes.got_statistics(fields, &mut handler.writer);
    },
    Chat | SystemChat | ProfilelessChat if shared.needs.listens || player.probes.awaits_reply() =>
        handler.hear(packet, fields)?,
    PlayerChat if shared.needs.listens || chat::is_signed(&shared.dialect, fields) =>
        handler.hear(packet, fields)?,
    Title | SetTitleText | SetTitleSubtitle | ActionBar | BossBar | PlayerlistHeader | OpenWindow
        if shared.needs.listens =>
        handler.read_screen(packet, fields)?,

    Position => handler.teleported(fields, arrived)?,
    Abilities => handler.writer.outbox.push(Output::MayFly(player.movement.set_abilities(fields.u8()?))),
    Login | Respawn => {
        handler.entered_world(packet, fields)?;
        handler.learn_terrain(packet, fields, arrived);
    },
    UpdateHealth => handler.health_changed(fields.f32()?),
    GameStateChange => handler.game_changed(fields.u8()?),
    StartConfiguration => handler.reconfigure(),
    FinishConfiguration => handler.configured(),
    Transfer => handler.transfer(fields)?,
    ServerData if shared.dialect.secure_chat_flag_in == Some(packet) =>
        handler.writer.shared.server.note_secure_chat(fields.0),
    // A name may leave the namespace out, as Cuberite does.
    CustomPayload if matches!(fields.string(), Ok("MC|Brand" | "minecraft:brand" | "brand")) =>
        handler.read_brand(fields),
    Disconnect | KickDisconnect => {
        let reason = text::read(&mut fields, handler.writer.dialect.text_is_nbt)?;
        Err::<(), _>(handler.evidence().kicked(reason))?
    },

    KeepAlive => handler.writer.send_raw(Serverbound::KeepAlive, fields.0),
    Ping => handler.writer.send_raw(Serverbound::Pong, fields.take(4)?),
    SetCompression => handler.writer.connection.codec.compress_from(fields.varint()?),
    ChunkBatchFinished => player.batches.finished(player.world.is_in_world(), &mut handler.writer),
    SelectKnownPacks => handler.confirm_data_packs(fields)?,
    ResourcePackSend | AddResourcePack => handler.accept_resource_pack(fields)?,
    CodeOfConduct => handler.writer.send_raw(Serverbound::AcceptCodeOfConduct, &[]),
    StoreCookie => handler.store_cookie(fields)?,
    CookieRequest => handler.show_cookie(fields)?,
    Transaction => handler.confirm_transaction(fields)?,
}
