//! The run-time choice of vector instructions.
//!
//! Every instruction set gives the same bits: integer products are exact, and floating-point sums
//! are taken in an order that the source fixes.

/// An instruction set that this processor has. Only [`Isa::available`] makes one.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Isa(IsaKind);

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum IsaKind {
    #[cfg(target_arch = "x86_64")]
    Avx512Vnni,
    /// The same products on 256 bits, as in Intel's laptops.
    #[cfg(target_arch = "x86_64")]
    AvxVnni,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    /// NEON with the dot-product extension.
    #[cfg(target_arch = "aarch64")]
    Neon,
    Portable,
}

impl Isa {
    /// Returns the instruction sets that this processor has, with the fastest first.
    pub fn available() -> Vec<Self> {
        let mut kinds = Vec::new();
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
            if is_x86_feature_detected!("avx512vnni")
                && is_x86_feature_detected!("avx512bw")
                && is_x86_feature_detected!("avx512dq")
                && is_x86_feature_detected!("avx512vl")
            {
                kinds.push(IsaKind::Avx512Vnni);
            }
            if is_x86_feature_detected!("avxvnni") {
                kinds.push(IsaKind::AvxVnni);
            }
            kinds.push(IsaKind::Avx2);
        }
        #[cfg(target_arch = "aarch64")]
        if std::arch::is_aarch64_feature_detected!("dotprod") {
            kinds.push(IsaKind::Neon);
        }
        kinds.push(IsaKind::Portable);
        kinds.into_iter().map(Self).collect()
    }

    /// Returns the instruction set that `SAYSO_ISA` names, or else the fastest.
    pub fn chosen() -> crate::Result<Self> {
        let available = Self::available();
        let Ok(name) = std::env::var("SAYSO_ISA") else { return Ok(available[0]) };
        available.iter().copied().find(|isa| isa.name().eq_ignore_ascii_case(&name)).ok_or_else(
            || {
                let names = available.iter().map(|isa| isa.name()).collect::<Vec<_>>().join(", ");
                crate::Error::Config(format!(
                    "SAYSO_ISA is {name}, but this processor has only {names}"
                ))
            },
        )
    }

    pub fn name(self) -> &'static str {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            IsaKind::Avx512Vnni => "avx512-vnni",
            #[cfg(target_arch = "x86_64")]
            IsaKind::AvxVnni => "avx-vnni",
            #[cfg(target_arch = "x86_64")]
            IsaKind::Avx2 => "avx2",
            #[cfg(target_arch = "aarch64")]
            IsaKind::Neon => "neon",
            IsaKind::Portable => "portable",
        }
    }

    pub fn is_portable(self) -> bool {
        self.0 == IsaKind::Portable
    }

    pub(super) fn kind(self) -> IsaKind {
        self.0
    }

    /// Compiles `work` once for each instruction set, and runs the version for this one. Only
    /// inlined code gets the instructions, so closures given to it must be `#[inline(always)]`.
    #[inline(always)]
    pub(super) fn vectorise<R>(self, work: impl FnOnce() -> R) -> R {
        #[cfg(target_arch = "x86_64")]
        {
            #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,avx512vnni")]
            fn avx512<R>(work: impl FnOnce() -> R) -> R {
                work()
            }
            #[target_feature(enable = "avx2,fma")]
            fn avx2<R>(work: impl FnOnce() -> R) -> R {
                work()
            }
            match self.0 {
                // SAFETY: an `Isa` exists only if the processor has its instructions.
                IsaKind::Avx512Vnni => return unsafe { avx512(work) },
                // SAFETY: as above.
                IsaKind::AvxVnni | IsaKind::Avx2 => return unsafe { avx2(work) },
                IsaKind::Portable => {}
            }
        }
        work()
    }
}

#[inline(always)]
pub(super) fn prefetch<T>(_value: &T) {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        // SAFETY: every x86-64 has SSE, and a prefetch changes nothing.
        unsafe { _mm_prefetch::<_MM_HINT_T1>(std::ptr::from_ref(_value).cast()) };
    }
}
