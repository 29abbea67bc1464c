//! Turns the structs of `launch` into assertions in CUDA C++, for the test that compiles them.

use half::bf16;

use super::memory::{Fp8, Ptr};
use crate::search::ngrams::{Backoff, Ngram, Prefix};
use crate::search::prefixes::Letters;
use crate::search::transducer::{BeamMove, Hypothesis};
use crate::search::{Counts, Limits, Link, PhraseNode, Score, graph};

/// `bare<T>` is `T` without `const` at any level, because a `Ptr` does not say whether its target
/// is `const`.
pub(super) const PRELUDE: &str = "
template <class T> struct bare { using type = T; };
template <class T> struct bare<const T> : bare<T> {};
template <class T> struct bare<T*> { using type = typename bare<T>::type*; };
template <class T, int N> struct bare<T[N]> { using type = typename bare<T>::type[N]; };
template <class... T> struct bare<void(T...)> { using type = void(typename bare<T>::type...); };
template <class A, class B> constexpr bool same = false;
template <class A> constexpr bool same<A, A> = true;
";

/// A type's name in the kernels, and the assertions that its layout is the same there.
pub(crate) struct Description {
    name: String,
    assertions: String,
}

pub(crate) trait CType {
    fn describe() -> Description;
}

/// The declaration that some kernels must have, as assertions in C++.
pub(crate) struct Signature {
    pub kernels: Vec<&'static str>,
    pub assertions: String,
    /// The names of a kernel's parameters, which C++ cannot assert. It is empty for a struct.
    pub parameters: Vec<&'static str>,
}

macro_rules! c_type {
    ($type:ty) => {
        <$type as $crate::cuda::signatures::CType>::describe()
    };
    ($type:ty, $name:literal) => {
        $crate::cuda::signatures::Description::named::<$type>($name)
    };
}
pub(super) use c_type;

fn assertion(condition: String, subject: &str) -> String {
    format!("static_assert({condition}, \"{subject} differs from its twin in Rust\");\n")
}

impl Description {
    pub fn named<T>(name: &str) -> Self {
        let assertions = assertion(format!("sizeof({name}) == {}", size_of::<T>()), name);
        Self { name: name.into(), assertions }
    }

    /// Each of the `fields` has its name, its offset and its type.
    pub fn of_struct<T>(name: &str, fields: Vec<(&str, usize, Self)>) -> Self {
        let mut whole = Self::named::<T>(name);
        for (field, offset, own) in fields {
            let has_type = format!("same<bare<decltype({name}::{field})>::type, {}>", own.name);
            let has_place = format!("__INTADDR__(&(({name}*)0)->{field}) == {offset}");
            whole.assertions += &own.assertions;
            whole.assertions +=
                &assertion(format!("{has_type} && {has_place}"), &format!("{name}::{field}"));
        }
        whole
    }
}

impl Signature {
    pub fn of_parameters(
        kernel: &'static str,
        parameters: Vec<(&'static str, Description)>,
    ) -> Self {
        let (parameters, types): (_, Vec<_>) = parameters.into_iter().unzip();
        Self { parameters, ..Self::new(&[kernel], &types) }
    }

    pub fn of_struct<T: CType>(kernels: &[&'static str]) -> Self {
        Self::new(kernels, &[T::describe()])
    }

    fn new(kernels: &[&'static str], types: &[Description]) -> Self {
        let list = Vec::from_iter(types.iter().map(|own| &own.name[..])).join(", ");
        let takes = |kernel: &&str| {
            assertion(format!("same<bare<decltype({kernel})>::type, void({list})>"), kernel)
        };
        let assertions =
            types.iter().map(|own| own.assertions.clone()).chain(kernels.iter().map(takes));
        Self { kernels: kernels.into(), assertions: assertions.collect(), parameters: Vec::new() }
    }
}

impl<T: CType> CType for Ptr<T> {
    fn describe() -> Description {
        let target = T::describe();
        Description { name: target.name + "*", ..target }
    }
}

impl<T: CType, const N: usize> CType for [T; N] {
    fn describe() -> Description {
        let element = T::describe();
        Description { name: format!("{}[{N}]", element.name), ..element }
    }
}

macro_rules! named {
    ($($type:ty => $name:literal,)*) => {
        $(impl CType for $type {
            fn describe() -> Description {
                Description::named::<$type>($name)
            }
        })*
    };
}

named! {
    bool => "bool",
    u8 => "char",
    i32 => "int",
    u32 => "u32",
    u64 => "u64",
    f32 => "float",
    f64 => "double",
    bf16 => "bf16",
    Fp8 => "unsigned char",
    graph::Arc => "Arc",
    Backoff => "Backoff",
    BeamMove => "BeamMove",
    Counts => "Counts",
    Hypothesis => "Hypothesis",
    Letters => "Letters",
    Limits => "Limits",
    Link => "Link",
    Ngram => "Ngram",
    PhraseNode => "PhraseNode",
    Prefix => "Prefix",
    Score => "Score",
}
