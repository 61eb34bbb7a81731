//! Players hit and knock back others of their party. Nobody dies.

use super::is_within_reach;
use crate::practice::minecraft::packets::play;
use crate::practice::minecraft::party::{Party, broadcast};
use crate::protocol::minecraft::ids::Clientbound;
use crate::protocol::minecraft::wire::Put;

const IMMUNE_TICKS: u64 = 10;
/// In 8,000ths of a block per tick, both sideways and upwards.
const KNOCKBACK: f32 = 3200.0;

pub fn attack(party: &mut Party, index: usize, target: i32, tick: u64) {
    let Some((attacker, pose)) = party[index].as_ref().map(|it| (it.entity, it.pose)) else {
        return;
    };
    let victim = (party.iter_mut().flatten()).find(|it| it.entity == target && target != attacker);
    let Some(victim) = victim.filter(|it| {
        it.plugins.immune_until_tick <= tick && is_within_reach(pose.position, it.pose.position)
    }) else {
        return;
    };
    victim.plugins.immune_until_tick = tick + IMMUNE_TICKS;
    let (sine, cosine) = pose.yaw.to_radians().sin_cos();
    let [x, y, z] = [-sine, 1.0, cosine].map(|part| (part * KNOCKBACK) as i16);
    play(&mut victim.outbox, Clientbound::EntityVelocity, |out| {
        out.varint(target).i16(x).i16(y).i16(z)
    });
    let (mut frames, cause) = (Vec::new(), attacker.wrapping_add(1));
    play(&mut frames, Clientbound::DamageEvent, |out| {
        out.varint(target)
            .varint(0)
            .varint(cause)
            .varint(cause)
            .bool(false)
    });
    broadcast(party, None, &frames);
}
