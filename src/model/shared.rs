//! What all groups and threads of one run share, such as the relay board or the picture of the world.

use std::any::Any;
use std::cell::RefCell;
use std::sync::Arc;

#[derive(Default)]
pub struct Shared {
    values: RefCell<Vec<Arc<dyn Any + Send + Sync>>>,
}

impl Shared {
    /// The run's one value of this type, made when it is first asked for.
    pub fn get<T: Any + Default + Send + Sync>(&self) -> Arc<T> {
        let mut values = self.values.borrow_mut();
        let known = values.iter().find_map(|it| Arc::clone(it).downcast().ok());
        known.unwrap_or_else(|| {
            let value = Arc::<T>::default();
            values.push(value.clone());
            value
        })
    }
}
