//! `sayso decode` on a model of single letters, with every kind of file that the search takes.

use std::fs;
use std::io::Write;
use std::process::Command;

use crate::harness::*;

const TOKENS: &str = "<blk> 0\n| 1\nA 2\nC 3\nT 4\nU 5\n";

/// "A CAT" by a small margin over "A CUT".
fn scores() -> Vec<f32> {
    let frame = |best: usize| (0..6).map(move |label| if label == best { 0.0 } else { -9.0 });
    let mut scores: Vec<f32> = [0, 2, 2, 1, 3, 2, 0, 4].into_iter().flat_map(frame).collect();
    scores[5 * 6 + 5] = -0.5;
    scores
}

fn binary_archive(key: &str, columns: u32, scores: &[f32]) -> Vec<u8> {
    let rows = scores.len() as u32 / columns;
    [
        format!("{key} \0BFM \x04").as_bytes(),
        &rows.to_le_bytes(),
        b"\x04",
        &columns.to_le_bytes(),
        bytemuck::cast_slice(scores),
    ]
    .concat()
}

struct Files(Scratch);

impl Files {
    fn new() -> Self {
        let scratch = Scratch::new();
        scratch.write("tokens.txt", TOKENS);
        scratch.write("scores.ark", binary_archive("one", 6, &scores()));
        Self(scratch)
    }

    fn sayso(&self, arguments: &str) -> Ran {
        run(sayso()
            .current_dir(self.0.path(""))
            .env("SAYSO_LOG", "warn")
            .args(arguments.split_whitespace()))
    }

    fn decode(&self, options: &str) -> Ran {
        self.sayso(&format!("decode scores.ark --tokens tokens.txt {options}"))
    }

    /// `None` without OpenFst's tools.
    fn compile(&self, text: &str, then: &str) -> Option<()> {
        tool("fstcompile")?;
        self.0.write("graph.txt", text);
        self.0.write("words.txt", "<eps> 0\na 1\ncut 2\ncat 3\n");
        let script = format!("fstcompile graph.txt {then} > graph.fst");
        run(Command::new("sh").current_dir(self.0.path("")).args(["-c", &script])).success();
        Some(())
    }
}

/// "a", then "cut" or the dearer "cat", with blanks and repeats, and epsilon arcs at both ends.
const GRAPH: &str = "0 1 0 0 0.5\n1 1 1 0\n1 2 3 1\n2 2 3 0\n2 3 2 0\n3 4 4 0\n4 5 6 2\n4 5 3 3 4\n5 5 1 0\n5 6 5 0\n6 7 0 0\n7 1\n";

#[test]
fn every_kind_of_archive_gives_the_same_words() {
    let files = Files::new();
    let rows: String = scores()
        .chunks(6)
        .map(|row| format!("\r\n  {row:?}").replace(['[', ',', ']'], ""))
        .collect();
    files.0.write("text.ark", format!("one  [{rows} ]\r\n"));
    let mut npz = zip::ZipWriter::new(fs::File::create(files.0.path("scores.npz")).unwrap());
    npz.start_file("one.npy", zip::write::SimpleFileOptions::default()).unwrap();
    let header = format!("{:117}\n", "{'descr': '<f8', 'fortran_order': False, 'shape': (8, 6), }");
    let doubles: Vec<f64> = scores().into_iter().map(f64::from).collect();
    npz.write_all(
        &[b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), bytemuck::cast_slice(&doubles)].concat(),
    )
    .unwrap();
    npz.finish().unwrap();
    files.0.write("vocab.json", r#"{"<pad>": 0, "|": 1, "A": 2, "C": 3, "T": 4, "U": 5}"#);

    for arguments in [
        "scores.ark --tokens vocab.json",
        "text.ark --tokens tokens.txt",
        "scores.npz --tokens tokens.txt --stream",
    ] {
        assert_eq!(files.sayso(&format!("decode {arguments}")).success().stdout, "one A CAT\n");
    }
    assert!(
        files
            .decode("--format ctm --frame-ms 20")
            .success()
            .stdout
            .starts_with("one 1 0.020 0.040 A ")
    );
}

#[test]
fn a_bad_matrix_is_named_and_the_others_go_on() {
    let files = Files::new();
    let good = binary_archive("good", 6, &scores());
    for (bad, problem) in [
        (binary_archive("narrow", 4, &scores()), "narrow: it has 4 columns"),
        (binary_archive("nan", 6, &[f32::NAN; 6]), "nan: frame 0 has NaN"),
        (good[..60].to_vec(), "good: it is cut short"),
    ] {
        files.0.write("scores.ark", [&good[..], &bad].concat());
        assert_eq!(files.decode("").failure(1, &["scores.ark", problem]).stdout, "good A CAT\n");
    }
}

#[test]
fn a_language_model_is_the_same_as_text_as_gzip_and_compiled() {
    let files = Files::new();
    files.0.write("text.txt", "A cut. A cut!\r\n\r\na cut");
    files.sayso("lm train text.txt -o a.arpa").success();
    files.sayso("lm train text.txt -o a.arpa.gz").success();
    files.sayso("lm compile a.arpa.gz -o a.lm").success();
    let arpa = fs::read_to_string(files.0.path("a.arpa")).unwrap();
    files.0.write("upper.arpa", format!("\u{feff}{}", arpa.to_uppercase().replace('\n', "\r\n")));
    let expected = files.decode("--lm a.arpa --nbest 2 --format json").success();
    assert_eq!(expected.json()[0]["text"], "A CUT");
    for name in ["a.arpa.gz", "a.lm", "upper.arpa"] {
        assert_eq!(
            files.decode(&format!("--lm {name} --nbest 2 --format json")).success().stdout,
            expected.stdout
        );
    }

    let (compiled, gzip) =
        (fs::read(files.0.path("a.lm")).unwrap(), fs::read(files.0.path("a.arpa.gz")).unwrap());
    let flipped = |at: usize| [&compiled[..at], &[!compiled[at]], &compiled[at + 1..]].concat();
    for (bytes, problem) in [
        (arpa[..arpa.len() - 7].into(), r"ends in the 3-grams with no \end\"),
        (
            arpa.replace("ngram 2=3", "ngram 2=4").into(),
            "there are 3 2-grams, but the header says 4",
        ),
        (arpa.replace("\ta cut\t", "\ta cot\t").into(), "bad:15: `cot` is not among the 1-grams"),
        (arpa.replace("-99.000000", "never").into(), "bad:8: `never` is not a number"),
        (b"a cut\n".into(), "not ARPA"),
        (gzip[..gzip.len() / 2].into(), "whole?"),
        (compiled[..compiled.len() / 2].into(), "damaged or cut short"),
        (flipped(70), "damaged or cut short"),
        (flipped(9), "from a later sayso"),
    ] {
        files.0.write("bad", Vec::<u8>::as_slice(&bytes));
        files.decode("--lm bad").failure(2, &["bad", problem]);
    }
}

#[test]
fn openfst_graphs_of_each_layout_are_searched_and_their_lattices_written() {
    let files = Files::new();
    for then in [
        "",
        "| fstconvert --fst_type=const",
        "| fstconvert --fst_type=const --fst_align - aligned && cat aligned",
        "| fstsymbols --osymbols=words.txt > named && rm words.txt && cat named",
    ] {
        let Some(()) = files.compile(GRAPH, then) else { return };
        let record = files
            .decode("--graph graph.fst --format json --nbest 3 --lattices out.lat")
            .success()
            .json()
            .remove(0);
        let expected = serde_json::json!([{"text": "a cut", "score": -0.875}, {"text": "a cat", "score": -1.375}]);
        assert_eq!(record["segments"][0]["alternatives"], expected, "{then}");
    }

    // A Kaldi lattice is an OpenFst text with two weights, whose sum is the cost.
    let lattice = fs::read_to_string(files.0.path("out.lat")).unwrap();
    let summed = |line: &str| match line.rsplit_once('\t') {
        Some((arc, weights)) => format!(
            "{arc} {}\n",
            weights.split(',').map(|weight| weight.parse::<f32>().unwrap()).sum::<f32>()
        ),
        None => format!("{line}\n"),
    };
    files.compile(
        &lattice.lines().skip(1).map(summed).collect::<String>(),
        "| fstshortestpath | fsttopsort | fstprint --osymbols=out.lat.words.txt",
    );
    let best = fs::read_to_string(files.0.path("graph.fst")).unwrap();
    assert!(
        best.lines()
            .filter_map(|line| line.split('\t').nth(3))
            .filter(|&word| word != "<eps>")
            .eq(["a", "cut"]),
        "{best}"
    );
}

#[test]
fn a_malformed_graph_is_named_with_the_place_and_the_cause() {
    let files = Files::new();
    for (text, then, problem) in [
        (format!("{GRAPH}7 6 0 0\n"), "", "a cycle of epsilon arcs leads to state 6"),
        (format!("{GRAPH}7 7 900 0\n"), "", "state 7 has the input label 900"),
        (format!("{GRAPH}7 7 1 4\n"), "", "state 7 has the output label 4"),
        ("0 0 2 1\n0\n".into(), "", "no arc has the blank's label"),
        (GRAPH.into(), "| head -c 200", "cut short after byte"),
        (GRAPH.into(), "| fstprint", "not a binary OpenFst file"),
        (GRAPH.into(), "| fstmap --map_type=to_log", "\"log\" arcs"),
    ] {
        let Some(()) = files.compile(&text, then) else { return };
        files.decode("--graph graph.fst").failure(2, &["graph.fst", problem]);
    }
}

#[test]
fn phrases_and_grammars_serve_any_model_and_wrong_ones_are_named() {
    let files = Files::new();
    files.0.write("list.txt", "Cut\n");
    assert_eq!(files.decode("--phrases list.txt").success().stdout, "one A Cut\n");
    files.0.write("list.txt", "a Cut\ncut a cat\n");
    assert_eq!(files.decode("--grammar list.txt").success().stdout, "one a Cut\n");
    files.decode("--grammar list.txt --lm list.txt").failure(2, &["exclude each other"]);
    for (list, problem) in [
        ("cat\ncut:-1\n".into(), "list.txt:2: the weight"),
        ("cat\n".repeat(20_001), "more than 20000"),
    ] {
        files.0.write("list.txt", list);
        files.decode("--phrases list.txt").failure(2, &[problem]);
    }
}

#[test]
fn a_character_that_is_split_over_byte_pieces_comes_out_whole() {
    let files = Files::new();
    files.0.write("tokens.txt", "<blk> 0\n▁caf 1\n<0xC3> 2\n<0xA9> 3\n");
    let frame = |best: usize| (0..4).map(move |label| if label == best { 0.0 } else { -9.0 });
    let scores: Vec<f32> = [1, 2, 0, 3].into_iter().flat_map(frame).collect();
    files.0.write("scores.ark", binary_archive("one", 4, &scores));
    for options in ["", "--stream"] {
        assert_eq!(files.decode(options).success().stdout, "one café\n");
    }
    let segment =
        files.decode("--nbest 2 --format json").success().json()[0]["segments"][0].clone();
    assert!(
        segment["confidence"].as_f64() > Some(0.9) && segment["alternatives"][0]["text"] == "café"
    );
}

#[test]
fn a_lattice_that_outgrows_its_room_keeps_the_best_path_and_says_so() {
    let files = Files::new();
    let frame = |best: usize| (0..6).map(move |label| if label == best { 0.0 } else { -0.5 });
    let scores: Vec<f32> = [1, 2].repeat(500).into_iter().flat_map(frame).collect();
    files.0.write("scores.ark", binary_archive("one", 6, &scores));
    let mut command = sayso();
    command.current_dir(files.0.path("")).env("SAYSO_LOG", "sayso=debug");
    let ran = run(command.args(["decode", "scores.ark", "--tokens", "tokens.txt"])).success();
    assert_eq!(ran.stdout, format!("one{}\n", " A".repeat(500)));
    assert!(ran.stderr.contains("outgrew its room"), "{}", ran.stderr);
}

#[test]
fn an_empty_label_is_the_blank_in_a_list_but_not_in_a_file() {
    let file = Scratch::new();
    let path = file.write("vocab.json", r#"{"": 0, "a": 1}"#);
    assert_eq!(sayso::Labels::from_file(path, None).unwrap().columns(), 3);
    assert_eq!(sayso::Labels::new(&["", "a"], None).unwrap().columns(), 2);
}
