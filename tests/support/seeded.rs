//! A checkpoint with seeded weights, in the layout of transformers.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use safetensors::Dtype;
use safetensors::tensor::TensorView;
use serde_json::json;

const CONV_KERNEL: usize = 9;

#[derive(Clone, Copy)]
pub struct Shape {
    pub width: usize,
    pub heads: usize,
    pub channels: usize,
    pub layers: usize,
    pub mel_bins: usize,
    /// There are at least 32.
    pub pieces: usize,
    pub is_transducer: bool,
}

pub const TINY: Shape = Shape {
    width: 64,
    heads: 2,
    channels: 64,
    layers: 2,
    mel_bins: 80,
    pieces: 32,
    is_transducer: false,
};

pub fn write_checkpoint(folder: &Path, shape: Shape) {
    let Shape { width, heads, channels, layers, mel_bins, pieces, is_transducer } = shape;
    let config = json!({
        "model_type": if is_transducer { "parakeet_tdt" } else { "parakeet_ctc" },
        "blank_token_id": pieces,
        "decoder_hidden_size": width,
        "num_decoder_layers": 2,
        "durations": [0, 1, 2],
        "max_symbols_per_step": 3,
        "hidden_act": "relu",
        "vocab_size": pieces + 1,
        "pad_token_id": pieces,
        "encoder_config": {
            "num_mel_bins": mel_bins,
            "hidden_size": width,
            "intermediate_size": 2 * width,
            "num_hidden_layers": layers,
            "num_attention_heads": heads,
            "conv_kernel_size": CONV_KERNEL,
            "subsampling_conv_channels": channels,
            "scale_input": true,
        },
    });
    let letters = ('a'..='p').flat_map(|letter| [format!("▁{letter}"), letter.to_string()]);
    let spelled = |number: usize| {
        String::from_iter(format!("{number}").bytes().map(|digit| char::from(digit - b'0' + b'a')))
    };
    let letters = letters.chain((32..pieces).map(spelled));
    let tokenizer = json!({"model": {"vocab": letters.zip(0..).collect::<BTreeMap<_, u32>>()}});
    let extractor = json!({"feature_extractor_type": "ParakeetFeatureExtractor"});
    fs::create_dir_all(folder).unwrap();
    for (name, json) in
        [("config", config), ("tokenizer", tokenizer), ("preprocessor_config", extractor)]
    {
        fs::write(folder.join(format!("{name}.json")), json.to_string()).unwrap();
    }

    let tensors = Tensors::of_network(shape).tensors;
    let views = tensors.iter().map(|(name, shape, values)| {
        (name, TensorView::new(Dtype::F32, shape.clone(), bytemuck::cast_slice(values)).unwrap())
    });
    safetensors::serialize_to_file(views, None, &folder.join("model.safetensors")).unwrap();
}

#[derive(Default)]
struct Tensors {
    /// The generator is written out, so that no library's update changes the stored reference.
    state: u64,
    tensors: Vec<(String, Vec<usize>, Vec<f32>)>,
}

impl Tensors {
    fn of_network(
        Shape { width, heads, channels, layers, mel_bins, pieces, is_transducer }: Shape,
    ) -> Self {
        let mut all = Self::default();
        for (index, shape) in [
            (0, [1, 3, 3]),
            (2, [1, 3, 3]),
            (3, [channels, 1, 1]),
            (5, [1, 3, 3]),
            (6, [channels, 1, 1]),
        ] {
            all.affine(&format!("encoder.subsampling.layers.{index}"), channels, &shape);
        }
        all.affine("encoder.subsampling.linear", width, &[channels * mel_bins / 8]);
        for layer in 0..layers {
            let name = |part: &str| format!("encoder.layers.{layer}.{part}");
            for norm in [
                "norm_feed_forward1",
                "norm_self_att",
                "norm_conv",
                "norm_feed_forward2",
                "norm_out",
                "conv.norm",
            ] {
                all.uniform(name(&format!("{norm}.weight")), &[width], 1.0, 0.3);
                all.uniform(name(&format!("{norm}.bias")), &[width], 0.0, 0.3);
            }
            for module in ["feed_forward1", "feed_forward2"] {
                all.affine(&name(&format!("{module}.linear1")), 2 * width, &[width]);
                all.affine(&name(&format!("{module}.linear2")), width, &[2 * width]);
            }
            for projection in ["q", "k", "v", "o"] {
                all.affine(&name(&format!("self_attn.{projection}_proj")), width, &[width]);
            }
            let spread = (6.0 / width as f32).sqrt();
            all.uniform(name("self_attn.relative_k_proj.weight"), &[width, width], 0.0, spread);
            all.uniform(name("self_attn.bias_u"), &[heads, width / heads], 0.0, 1.0);
            all.uniform(name("self_attn.bias_v"), &[heads, width / heads], 0.0, 1.0);
            all.affine(&name("conv.pointwise_conv1"), 2 * width, &[width, 1]);
            all.affine(&name("conv.depthwise_conv"), width, &[1, CONV_KERNEL]);
            all.affine(&name("conv.pointwise_conv2"), width, &[width, 1]);
            all.uniform(name("conv.norm.running_mean"), &[width], 0.0, 0.3);
            all.uniform(name("conv.norm.running_var"), &[width], 1.0, 0.5);
        }
        // Large enough that few labels of a frame are likely, as in a trained model.
        let spread = 20.0 / (width as f32).sqrt();
        all.uniform("ctc_head.weight".into(), &[pieces + 1, width, 1], 0.0, spread);
        all.uniform("ctc_head.bias".into(), &[pieces + 1], 0.0, 0.1);
        if is_transducer {
            all.add_transducer(width, pieces, spread);
        }
        all
    }

    fn add_transducer(&mut self, width: usize, pieces: usize, spread: f32) {
        self.affine("encoder_projector", width, &[width]);
        self.affine("decoder.decoder_projector", width, &[width]);
        self.uniform("decoder.embedding.weight".into(), &[pieces + 1, width], 0.0, 1.0);
        for part in ["ih_l0", "hh_l0", "ih_l1", "hh_l1"] {
            let spread = 0.3 * (64.0 / width as f32).sqrt();
            self.uniform(format!("decoder.lstm.weight_{part}"), &[4 * width, width], 0.0, spread);
            self.uniform(format!("decoder.lstm.bias_{part}"), &[4 * width], 0.0, 0.1);
        }
        self.uniform("joint.head.weight".into(), &[pieces + 4, width], 0.0, spread);
    }

    fn affine(&mut self, name: &str, outputs: usize, inputs: &[usize]) {
        let spread = (4.0 / inputs.iter().product::<usize>() as f32).sqrt();
        self.uniform(format!("{name}.weight"), &[&[outputs], inputs].concat(), 0.0, spread);
        self.uniform(format!("{name}.bias"), &[outputs], 0.0, 0.1);
    }

    fn uniform(&mut self, name: String, shape: &[usize], centre: f32, spread: f32) {
        let draw = |_| {
            self.state = self.state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            centre + spread * ((self.state >> 40) as f32 / (1 << 23) as f32 - 1.0)
        };
        let values = (0..shape.iter().product()).map(draw).collect();
        self.tensors.push((name, shape.into(), values));
    }
}
