//! The table of a spec's keys.

use super::key::Key;

/// Keys in the order of the help. Of two with one name, the first counts.
#[derive(Clone, Default)]
pub struct Keys(Vec<Key>);

impl Keys {
    /// The key of a flag, named without its leading dashes.
    pub fn get(&self, flag: &str) -> Option<&Key> {
        self.iter().find(|key| key.flag == flag)
    }

    /// Whether there is such a flag. A positional argument is none.
    pub fn has(&self, flag: &str) -> bool {
        self.flags().any(|key| key.flag == flag)
    }

    /// All but the positional arguments.
    pub fn flags(&self) -> impl Iterator<Item = &Key> {
        self.iter().filter(|key| !key.syntax.is_positional)
    }

    /// The flags, as a file spells them.
    pub fn names(&self) -> Vec<String> {
        self.flags().map(Key::name).collect()
    }

    /// The key that `name` is, or those of the group that it is.
    pub fn named(&self, name: &str) -> Vec<&Key> {
        self.iter().filter(|key| key.flag == name || key.group == Some(name)).collect()
    }

    /// Whether two of its keys can't be set together.
    pub fn conflict(&self, a: &str, b: &str) -> bool {
        let (a, b) = (self.get(a), self.get(b));
        a.zip(b).is_some_and(|(a, b)| a.conflicts.contains(&b.flag) || b.conflicts.contains(&a.flag))
    }
}

impl std::ops::Deref for Keys {
    type Target = [Key];

    fn deref(&self) -> &[Key] {
        &self.0
    }
}

impl Extend<Key> for Keys {
    fn extend<I: IntoIterator<Item = Key>>(&mut self, keys: I) {
        for key in keys {
            if self.get(key.flag).is_none() {
                self.0.push(key);
            }
        }
    }
}

impl FromIterator<Key> for Keys {
    fn from_iter<I: IntoIterator<Item = Key>>(keys: I) -> Self {
        let mut all = Self::default();
        all.extend(keys);
        all
    }
}

impl IntoIterator for Keys {
    type Item = Key;
    type IntoIter = std::vec::IntoIter<Key>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}
