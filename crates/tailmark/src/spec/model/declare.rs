//! The macros that declare settings.

/// Declares a struct of settings. Each is a field, a flag and a TOML key of one name.
///
/// A setting is `name: Type = key(Scope, Trust)`, followed by any methods of [`Key`](crate::spec::Key). Its doc comment
/// is its help. A `bool` is a switch, an `Option` may be left out, a `Vec` may be repeated, and any other type is
/// required unless it has a default. Text is read by `FromStr`, or by the function after `as`. A field without a key
/// is another spec, whose keys are flattened into this one. `in` gives the heading in the help, and `with` a function
/// that may change each key, those of the inner specs too.
///
/// ```
/// use tailmark::spec::{GuardSpec, parse};
///
/// tailmark::spec! {
///     /// A soak test.
///     pub struct SoakSpec in "Soak" {
///         /// The share of requests that may fail
///         tolerance: f64 as parse::share = key(Own, Harmless).value("SHARE").default("1%");
///         /// Stop at the first failure
///         strict: bool = key(Own, Harmless).conflicts(&["tolerance"]);
///         guards: GuardSpec;
///     }
/// }
///
/// assert_eq!(SoakSpec::default().tolerance, 0.01);
/// ```
#[macro_export]
macro_rules! spec {
    ($(#[$meta:meta])* $vis:vis struct $name:ident $(in $heading:literal)? $(with $adjust:path)? {
        $($(#[doc = $help:literal])* $field:ident: $type:ty $(as $parser:path)? $(= $key:expr)?;)*
    }) => {
        $(#[$meta])*
        #[derive(Clone)]
        $vis struct $name {
            $($(#[doc = $help])* pub $field: $type,)*
        }

        const _: () = {
            use $crate::spec::{Keys, Spec, support};

            impl Spec for $name {
                fn keys() -> &'static Keys {
                    static KEYS: std::sync::LazyLock<Keys> = std::sync::LazyLock::new(|| {
                        let (mut keys, _heading) = (Vec::new(), [$(Some($heading),)? None::<&str>][0]);
                        $(keys.extend($crate::spec!(@keys _heading, $field, [$($help)*], $type, [$($parser)?] $($key)?));)*
                        keys.into_iter()$(.map($adjust))?.collect()
                    });
                    &KEYS
                }

                fn read(reader: &support::Reader) -> Result<Self, support::ParseError> {
                    Ok(Self { $($field: $crate::spec!(@read reader, $field, $type, [$($parser)?] $($key)?)?,)* })
                }

                fn write(&self, writer: &mut support::Writer) {
                    $($crate::spec!(@write writer, $field, self.$field $(, $key)?);)*
                }
            }

            impl Default for $name {
                fn default() -> Self {
                    Self::from_values(&|_| Vec::new()).expect("the declared defaults parse")
                }
            }

            impl std::fmt::Debug for $name {
                fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                    support::debug(stringify!($name), Self::keys(), &self.to_settings(), f)
                }
            }

            impl support::serde::Serialize for $name {
                fn serialize<S: support::serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                    support::serialize(self, serializer)
                }
            }

            impl<'de> support::serde::Deserialize<'de> for $name {
                fn deserialize<D: support::serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                    support::deserialize(deserializer)
                }
            }

            impl support::schemars::JsonSchema for $name {
                fn schema_name() -> std::borrow::Cow<'static, str> {
                    stringify!($name).into()
                }

                fn json_schema(_: &mut support::schemars::SchemaGenerator) -> support::schemars::Schema {
                    support::schema(Self::keys())
                }
            }
        };
    };

    (@keys $heading:ident, $field:ident, [$($help:literal)*], $type:ty, []) => {
        <$type as Spec>::keys().iter().cloned()
    };
    (@keys $heading:ident, $field:ident, [$($help:literal)+], $type:ty, [$($parser:path)?] $key:expr) => {
        [support::declared::<$type>(
            {
                use $crate::spec::{Scope::*, Trust::*, support::key};
                $key
            },
            (stringify!($field), concat!($($help),+), $heading),
            |text| $crate::spec!(@parser $type $(, $parser)?)(text).map(|item| $crate::spec::Value::text(&item)),
        )]
    };
    (@read $reader:ident, $field:ident, $type:ty, []) => { <$type as Spec>::read($reader) };
    (@read $reader:ident, $field:ident, $type:ty, [$($parser:path)?] $key:expr) => {
        $reader.field::<$type>(stringify!($field), $crate::spec!(@parser $type $(, $parser)?))
    };
    (@write $writer:ident, $field:ident, $value:expr) => { $value.write($writer) };
    (@write $writer:ident, $field:ident, $value:expr, $key:expr) => { $writer.field(stringify!($field), &$value) };
    (@parser $type:ty) => { $crate::spec!(@parser $type, str::parse) };
    (@parser $type:ty, $parser:path) => {
        |text: &std::ffi::OsStr| support::parse_with::<<$type as support::Field>::Item, _>(text, $parser)
    };
}

/// Declares an enum that a setting chooses by name, in any case. A variant's later names are aliases.
#[macro_export]
macro_rules! choices {
    ($(#[$meta:meta])* $vis:vis enum $name:ident {
        $($(#[$doc:meta])* $variant:ident = $text:literal $(| $alias:literal)*,)+
    }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        $vis enum $name {
            $($(#[$doc])* $variant,)+
        }

        impl std::str::FromStr for $name {
            type Err = $crate::spec::support::ParseError;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                match text.to_lowercase().as_str() {
                    $($text $(| $alias)* => Ok(Self::$variant),)+
                    _ => Err(format!("expected one of {}", [$($text),+].join(", ")).into()),
                }
            }
        }

        impl $crate::spec::Value for $name {
            const CHOICES: &'static [&'static str] = &[$($text),+];

            fn text(&self) -> String {
                Self::CHOICES[*self as usize].into()
            }
        }
    };
}
