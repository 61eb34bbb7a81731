//! Looking at, walking to, right-clicking and attacking the nearest player, mob or named entity.

use super::hands::MAIN_HAND;
use super::tracker::{Entity, Wanted};
use super::{Attempt, Effect, Features, Handler};
use crate::model::{Call, Point, Reports, Steer};
use crate::profile::{Node, Problem, Verb};
use crate::protocol::minecraft::client::movement::SNEAK;
use crate::protocol::minecraft::entities::Kind;
use crate::protocol::minecraft::ids::Serverbound;
use crate::protocol::minecraft::since::{V1_16, V26_1};
use crate::protocol::minecraft::wire::Put;

/// Between two middles. The game allows 3 blocks to the target's side; the rest is for its moving on.
const REACH_BLOCKS: f64 = 3.0;
const APPROACH_BLOCKS: f64 = 2.0;
/// The cosine of how far a bot may look past a target that it touches: 20 degrees.
const LEAST_AIM: f64 = 0.94;

pub const LOOK_AT: Verb = Verb::new::<String>(
    "look_at",
    "Minecraft: turns to the nearest `player`, `mob`, or entity whose name holds this text.",
    |node| {
        compile(node, Reports::Sending, |handler, wanted, call| {
            handler.look_at(wanted, call)
        })
    },
);

pub const APPROACH: Verb = Verb::new::<String>(
    "approach",
    "Minecraft: walks to such an entity, and centres the movement pattern there.",
    |node| {
        compile(node, Reports::Sending, |handler, wanted, call| {
            handler.approach(wanted, call)
        })
    },
);

pub const INTERACT: Verb = Verb::new::<String>(
    "interact",
    "Minecraft: walks to within reach of such an entity, and right-clicks it.",
    |node| {
        compile(node, Reports::Sending, |handler, wanted, call| {
            handler.right_click(wanted, call)
        })
    },
);

pub const ATTACK: Verb = Verb::new::<String>(
    "attack",
    "Minecraft: walks to within reach of such an entity, and hits it once, at the pace of a sword.",
    |node| {
        compile(node, Reports::Answer, |handler, wanted, call| {
            handler.attack(wanted, call)
        })
    },
);

fn compile(
    node: &Node,
    reports: Reports,
    send: fn(&mut Handler<'_>, Wanted<'_>, &Call) -> Attempt,
) -> Result<Option<Call>, Problem> {
    let written: String = node.read()?;
    let kind = match written.to_lowercase().as_str() {
        "player" => Some(Kind::Player),
        "mob" => Some(Kind::Mob),
        _ => None,
    };
    let mut effect = Effect::new(move |handler, call| {
        let wanted = kind.map_or_else(|| Wanted::Named(&call.texts[0]), Wanted::Any);
        send(handler, wanted, call)
    });
    effect.steers = true;
    if reports == Reports::Answer {
        effect.enable = Features::enable_hits;
    }
    let name = kind.is_none().then_some(written);
    Ok(Some(Call::new(effect).with_texts(name).reporting(reports)))
}

impl Handler<'_> {
    fn nearest(&mut self, wanted: Wanted<'_>, is_fit: impl Fn(&Entity) -> bool) -> Option<Entity> {
        let here = self.player.movement.pose.position;
        self.verbs().entities.nearest(here, wanted, is_fit)
    }

    /// Steers towards the target. Succeeds once the server has been told of a pose that faces it
    /// from within `reach`.
    fn steer_to(
        &mut self,
        target: Option<Entity>,
        wanted: Wanted<'_>,
        reach: f64,
    ) -> Result<Entity, String> {
        let Some(target) = target else {
            self.steer(Steer::Release);
            return Err(format!("no {wanted} was in view"));
        };
        let pose = self.player.movement.pose;
        let Point { x, y, z } = target.position;
        let (east, up, south) = (
            x - pose.position.x,
            y - pose.position.y,
            z - pose.position.z,
        );
        let (sine, cosine) = f64::from(pose.yaw).to_radians().sin_cos();
        let distance = east.hypot(south);
        // Closer than its own width, the bot touches the target whichever way it looks.
        let is_facing = south * cosine - east * sine >= LEAST_AIM * distance || distance < 0.5;
        if is_facing && distance.hypot(up) <= reach {
            return Ok(target);
        }
        let within = if reach.is_finite() {
            APPROACH_BLOCKS.min(reach - up.abs()).max(0.5)
        } else {
            reach
        };
        self.steer(Steer::Approach(target.position, within));
        Err(format!("the bot did not get within reach of the {wanted}"))
    }

    fn reach_entity(&mut self, wanted: Wanted<'_>, reach: f64) -> Result<Entity, String> {
        let target = self.nearest(wanted, |_| true);
        self.steer_to(target, wanted, reach)
    }

    fn look_at(&mut self, wanted: Wanted<'_>, call: &Call) -> Attempt {
        self.reach_entity(wanted, f64::INFINITY)?;
        self.report_sent(call);
        Ok(())
    }

    fn approach(&mut self, wanted: Wanted<'_>, call: &Call) -> Attempt {
        self.reach_entity(wanted, REACH_BLOCKS)?;
        self.steer(Steer::Recentre);
        self.report_sent(call);
        Ok(())
    }

    /// The packet for both buttons, before 26.1.
    fn use_entity(&mut self, target: i32, action: &[u8]) {
        let is_sneaking = self.player.movement.held_keys & SNEAK != 0;
        let has_stance = self.writer.dialect.release.number() >= V1_16;
        self.writer.send(Serverbound::UseEntity, |body| {
            body.varint(target)
                .raw(action)
                .raw(&[is_sneaking.into()][..has_stance.into()]);
        });
    }

    fn right_click(&mut self, wanted: Wanted<'_>, call: &Call) -> Attempt {
        const USE: u8 = 0;
        const USE_AT: u8 = 2;
        const AT_THE_FEET: u8 = 0;
        let target = self.reach_entity(wanted, REACH_BLOCKS)?.id;
        if self.writer.dialect.release.number() >= V26_1 {
            self.use_entity(target, &[MAIN_HAND, AT_THE_FEET]);
        } else {
            // The game sends both, and servers differ in which they listen to.
            let hand = &[MAIN_HAND][..self.writer.dialect.has_hands.into()];
            self.use_entity(
                target,
                Vec::new().u8(USE_AT).f32(0.0).f32(1.0).f32(0.0).raw(hand),
            );
            self.use_entity(target, Vec::new().u8(USE).raw(hand));
        }
        self.report_sent(call);
        Ok(())
    }

    fn attack(&mut self, wanted: Wanted<'_>, call: &Call) -> Attempt {
        const ATTACK: u8 = 1;
        let now = self.writer.now;
        let target = self.nearest(wanted, |entity| entity.immune_until <= now);
        let target = target.or_else(|| self.nearest(wanted, |_| true));
        let target = self.steer_to(target, wanted, REACH_BLOCKS)?;
        if now < target.immune_until || now < self.verbs().hits.next_attack_at {
            return Err("the bot's weapon was not ready, or its target had just been hit".into());
        }
        if !(self.writer).send(Serverbound::Attack, |body| _ = body.varint(target.id)) {
            self.use_entity(target.id, &[ATTACK]);
        }
        self.swing();
        self.await_hit(target.id, call);
        Ok(())
    }
}
