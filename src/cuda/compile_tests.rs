//! Checks that the kernels compile for every kind of card, and take the arguments that the host
//! gives them. This needs NVRTC, but no GPU.

use super::compile::{Program, SOURCES};
use super::launch::{KernelArguments, kernel_arguments};
use super::signatures::{PRELUDE, Signature};
use super::{
    LIBRARIES, Ptr, dense, encoder_kernels, first_product, nvrtc, operations, quantiser, scores,
    search, state, transducer,
};
use crate::model::{Dimensions, TransducerSize};
use crate::testing::skip;

/// Each program at the sizes of the catalogue's models, with the arguments of its kernels.
fn programs() -> Vec<(Program, Vec<Signature>)> {
    use encoder_kernels::*;
    use operations::*;

    let size = Dimensions {
        mel_bins: 80,
        subsampling_channels: 256,
        width: 1024,
        heads: 8,
        feed_forward_width: 4096,
        conv_kernel: 9,
        layers: 24,
        labels: 1025,
        transducer: None,
    };
    let joint = TransducerSize { width: 640, layers: 2, durations: 5, most_symbols: 10 };
    let of_encoder = vec![
        LogMel::signature(),
        NormaliseFeatures::signature(),
        SubsampleTwice::signature(),
        SubsampleLast::signature(),
        Normalise::signature(),
        Silu::signature(),
        Attend::signature(),
        Convolve::signature(),
        ShiftPositions::signature(),
        dense::Dequantise::signature(),
        quantiser::MeasureRows::signature(),
        quantiser::ToFp8::signature(),
        quantiser::ToInt8::signature(),
        state::ConvertKeys::signature(),
    ];
    let of_operations = vec![
        CtcLaunch::signature(),
        TopKLaunch::signature(),
        MergeBeams::signature(),
        SampleLaunch::signature(),
        PackLaunch::signature(),
        WriteMask::signature(),
    ];
    vec![
        (encoder_kernels::program(&size), of_encoder),
        (operations::program(), of_operations),
        (scores::program(), vec![scores::ShortlistRows::signature()]),
        (search::program(search::THREADS[0]), vec![search::SearchLaunch::signature()]),
        (search::program(search::THREADS[1]), vec![]),
        (transducer::program(&joint, 8193), vec![transducer::TransducerLaunch::signature()]),
        (
            first_product::program(first_product::WIDE, size.width),
            vec![first_product::FirstProductLaunch::signature()],
        ),
        (first_product::program(first_product::NARROW, size.width), vec![]),
    ]
}

fn has_nvrtc() -> bool {
    LIBRARIES[1].is_present() || {
        skip("NVRTC", "NVRTC is not found");
        false
    }
}

fn checked(program: &Program, signatures: &[Signature]) -> Program {
    let assertions = String::from_iter(signatures.iter().map(|own| &own.assertions[..]));
    Program { source: [&program.source, PRELUDE, &assertions].concat() }
}

/// The name of each kernel in the sources, with the names of its parameters.
fn declarations() -> Vec<(&'static str, Vec<&'static str>)> {
    let last_word = |text: &'static str| {
        text.rsplit(|character: char| !character.is_alphanumeric() && character != '_')
            .next()
            .unwrap()
    };
    let mut found = Vec::new();
    for (_, source) in SOURCES.iter().filter(|(file, _)| file.ends_with(".cu")) {
        for rest in
            ["\nKERNEL(", "\nextern \"C\""].iter().flat_map(|start| source.split(start).skip(1))
        {
            let (head, parameters) = rest.split_once(") {").unwrap().0.rsplit_once('(').unwrap();
            found.push((last_word(head), parameters.split(',').map(last_word).collect()));
        }
    }
    found
}

#[test]
fn every_kernel_compiles_and_takes_the_types_that_the_host_gives_it() {
    if !has_nvrtc() {
        return;
    }
    for (program, signatures) in programs() {
        let is_for_hopper = program.source.contains("first_product.cu");
        let architectures: &[_] =
            if is_for_hopper { &["sm_90a"] } else { &["sm_80", "sm_89", "sm_90", "sm_120"] };
        // Blackwell is known from CUDA 12.8 on.
        for architecture in
            architectures.iter().filter(|&&it| it != "sm_120" || nvrtc::version() >= (12, 8))
        {
            let cubin = checked(&program, &signatures).compile(architecture);
            assert!(cubin.unwrap_or_else(|error| panic!("{error}")).starts_with(b"\x7fELF"));
        }
    }
}

#[test]
fn every_kernel_has_a_struct_whose_fields_are_named_as_its_parameters() {
    let signatures = Vec::from_iter(programs().into_iter().flat_map(|(_, own)| own));
    let declarations = declarations();
    assert_eq!(declarations.len(), signatures.iter().map(|own| own.kernels.len()).sum::<usize>());
    for (kernel, parameters) in declarations {
        let signature = signatures.iter().find(|own| own.kernels.contains(&kernel)).expect(kernel);
        assert!(
            signature.parameters.is_empty() || signature.parameters == parameters,
            "{kernel}: {parameters:?}"
        );
    }
    for file in std::fs::read_dir("kernels").unwrap() {
        let name = file.unwrap().file_name().into_string().unwrap();
        assert!(SOURCES.iter().any(|(own, _)| *own == name), "{name} is not built in");
    }
}

#[test]
fn an_argument_of_the_wrong_type_does_not_compile() {
    kernel_arguments! {
        struct NarrowSteps for write_mask {
            offsets: Ptr<u32>,
            step_units: u32,
            length: u32,
            steps: u32,
            mask: Ptr<bool>,
        }
    }
    if has_nvrtc() {
        let compiled =
            checked(&operations::program(), &[NarrowSteps::signature()]).compile("sm_90");
        assert!(compiled.unwrap_err().to_string().contains("write_mask differs from its twin"));
    }
}
