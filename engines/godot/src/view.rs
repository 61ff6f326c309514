//! What the last poll found, which scripts read many times in a frame.

use godot::builtin::Vector4i;
use zoneweave_embed::{Client, Entity, Frame, Id, Phase, Result};

#[derive(Default)]
pub struct View {
    frame: Frame,
    /// In order of id.
    others: Vec<Entity>,
    /// The entities that the last poll took out of view.
    gone: Vec<Id>,
}

impl View {
    /// The view between a connect and the first poll.
    pub fn connecting() -> View {
        View { frame: Frame { phase: Phase::Connecting, ..Frame::default() }, ..View::default() }
    }

    pub fn poll(&mut self, client: &mut Client, now_us: u64) -> Result {
        let mut gone = std::mem::take(&mut self.gone);
        gone.clear();
        gone.extend(self.me().into_iter().chain(&self.others).map(|entity| entity.id));
        self.frame = client.poll(now_us)?;
        self.others.resize(self.frame.others as usize, Entity::default());
        client.others(&mut self.others)?;
        gone.retain(|id| self.find(*id).is_none());
        self.gone = gone;
        Ok(())
    }

    pub fn frame(&self) -> &Frame {
        &self.frame
    }

    pub fn me(&self) -> Option<&Entity> {
        (self.frame.me.revision != 0).then_some(&self.frame.me)
    }

    pub fn others(&self) -> &[Entity] {
        &self.others
    }

    pub fn gone(&self) -> &[Id] {
        &self.gone
    }

    pub fn find(&self, id: Id) -> Option<&Entity> {
        self.me().filter(|me| me.id == id).or_else(|| {
            let key = |entity: &Entity| (entity.id.high, entity.id.low);
            let index = self.others.binary_search_by_key(&(id.high, id.low), key).ok()?;
            Some(&self.others[index])
        })
    }
}

/// An id as scripts hold it, with the lowest bits in `x`.
pub fn to_vector(Id { high, low }: Id) -> Vector4i {
    Vector4i::new(low as i32, (low >> 32) as i32, high as i32, (high >> 32) as i32)
}

pub fn to_id(Vector4i { x, y, z, w }: Vector4i) -> Id {
    let join = |low: i32, high: i32| u64::from(high as u32) << 32 | u64::from(low as u32);
    Id { high: join(z, w), low: join(x, y) }
}
