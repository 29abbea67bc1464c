use super::{assert_cases, options, transcript};

#[test]
fn cardinals_ordinals_and_decimals() {
    assert_cases("numerals", "
        one of them had a second thought
        two or three days, and hundreds of people
        a few hundred came, and a million reasons why
        no one knew at one point two boats were late
        we bought Twelve Angry Men and met at Forever Twenty One
        a one-two punch and two-thirds of a tenth of it
        Ten boats took twenty-five hours. ~ 10 boats took 25 hours.
        a hundred and one, twelve hundred and three thousand and five people ~ 101, 1,200 and 3,005 people
        two thousand and three thousand ~ 2,000 and 3,000
        one million two hundred thousand or two point five billion ~ 1,200,000 or 2.5 billion
        two and a half million, and four fifty million ~ 2.5 million, and 450 million
        seven to ten seconds, or five kilos, on page three ~ 7 to 10 seconds, or 5 kilos, on page 3
        two fifteen minute breaks ~ two 15 minute breaks
        a twenty-five-year-old in a thirty second clip ~ a 25-year-old in a 30 second clip
        her twenty first, his eleventh and the hundred and third ~ her 21st, his 11th and the 103rd
        minus five degrees, or zero point oh five ~ -5 degrees, or 0.05
        version two point one point three ~ version 2.1.3
        one, two, three, four, and ten, twenty, thirty ~ one, two, three, four, and 10, 20, 30
        it'll take ten fifteen minutes, for five to six thousand people ~ it'll take 10, 15 minutes, for 5,000 to 6,000 people
        Five, four, three, two, one.
        open twenty four seven since covid nineteen, in apartment five b ~ open 24/7 since COVID-19, in apartment 5B
        west forty second street, or 50 thousand miles ~ west 42nd street, or 50,000 miles
        we need 3 boats for 15000 people with Windows 7 ~ we need three boats for 15,000 people with Windows 7
    ");
}

#[test]
fn percentages_and_money() {
    assert_cases(
        "numerals",
        "
        one percent, 12 percent or four point five per cent ~ 1%, 12% or 4.5%
        twelve to sixteen percent ~ 12 to 16%
        one hundred and thirty five dollars ~ $135
        thirteen dollars and sixty cents, or thirteen dollars sixty. ~ $13.60, or $13.60.
        1234 dollars and 5 cents, or $20 and fifty cents ~ $1,234.05, or $20.50
        three point five million dollars, or a million euros ~ $3.5 million, or €1 million
        five to ten dollars ~ $5 to $10
        two pounds fifty pence for five pounds of flour ~ £2.50 for 5 pounds of flour
        two or three hundred dollars, or forty fifty thousand dollars ~ $200 or $300, or $40,000, $50,000
        half a million dollars, or a quarter of a million dollars
        nine ninety nine a month, so your total is forty two fifty ~ 9.99 a month, so your total is 42.50
        a dollar is a dollar
        it cost $1,234.56, or 2,024 more
    ",
    );
}

#[test]
fn years_dates_and_times() {
    assert_cases("numerals", "
        in nineteen ninety eight, nineteen oh five and two thousand and nine ~ in 1998, 1905 and 2009
        twenty nineteen, twenty twenty, twenty twenty one ~ 2019, 2020, 2021
        in twenty nineteen three boats sank in the nineteen eighties style ~ in 2019 three boats sank in the 1980s style
        july fourth twenty twelve, or the first of may ~ July 4th, 2012, or the 1st of May
        June twenty twenty one, or June thirty twenty twenty one ~ June 2021, or June 30, 2021
        born three twelve nineteen eighty five, due may fifth ~ born 3/12/1985, due May 5th
        between two and four p m in march twenty twenty, or at 930 am ~ between 2 and 4 p.m. in March 2020, or at 9:30 a.m.
        i live at twelve thirty four main street ~ i live at 1234 main street
        you may first ask, and we march two days
        at 9am, 11 30am, 9:00 AM or nine a m ~ at 9 a.m., 11:30 a.m., 9 a.m. or 9 a.m.
        around 12.30, at twelve thirty or at seven oh five P.M. ~ around 12:30, at 12:30 or at 7:05 p.m.
        from nine thirty to ten forty five, or three o'clock ~ from 9:30 to 10:45, or 3 o'clock
        at two fifty dollars, which one am I ~ at $250, which one am I
    ");
}

#[test]
fn digits_and_letters_that_are_read_out() {
    assert_cases("numerals", "
        call five five five zero one nine nine twenty twenty four was better ~ call 555-0199. 2024 was better
        Seven one five | one three nine | zero seven eight seven. ~ 715-139-0787.
        it's seven. | Zero. | Zero. | Two. || Three. ~ it's 70023.
        one eight hundred five five five oh one double nine ~ 1-800-555-0199
        plus four four two oh seven nine four six oh nine five eight ~ +442079460958
        4532-0151-1283-0366. ~ 4532 0151 1283 0366.
        forty five thirty two, oh one fifty one, twelve eighty three, oh three sixty six ~ 4532 0151 1283 0366
        one hundred. | And thirty five dollars. ~ $135.
        He was twenty. | Five years later he left. ~ He was 20. Five years later he left.
        oh one more thing
        that's m a i n, or J-O-H-N, in q three ~ that's MAIN, or JOHN, in Q3
        s w one a one a a, or k one a zero b one ~ SW1A 1AA, or K1A 0B1
        a u s b cable from the US Navy ~ a USB cable from the U.S. Navy
        a t v show, a w two, the u s i think, the f b i and an a t m ~ a TV show, a W2, the U.S. i think, the FBI and an ATM
        The total is 150. | 2024 was a good year.
        I a little, as J. K. Rowling wrote
    ");
}

#[test]
fn addresses_and_titles() {
    assert_cases("numerals", "
        write to john dot smith at g mail dot com. ~ write to john.smith@gmail.com.
        it is anna42 at example.org ~ it is anna42@example.org
        visit us at w w w dot example dot co dot uk slash help ~ visit us at www.example.co.uk/help
        have a look at example dot com ~ have a look at example.com
        the dot com years, to underscore the point
        open shopping underscore cart.py ~ open shopping_cart.py
        We met doctor Patel, mister Jones and misses Lee on Saint James Street. ~ We met Dr. Patel, Mr. Jones and Mrs. Lee on St. James Street.
        we met doctor patel and missus lee ~ we met Dr. Patel and Mrs. Lee
        Tom misses Sarah, and we cover doctor visits.
        thanks doctor appreciate it
        She misses Anna, and the doctor said so.
    ");
}

#[test]
fn six_more_languages_have_cardinals_decimals_and_percentages() {
    assert_cases("numerals", "
        @de Ein Boot mit zweihundertdreißig Gästen, drei Komma fünf Prozent von zwei Millionen. ~ Ein Boot mit 230 Gästen, 3,5% von 2 Millionen.
        @fr Un bateau neuf avec quatre-vingt-douze hôtes, soit deux virgule cinq pour cent. ~ Un bateau neuf avec 92 hôtes, soit 2,5%.
        @es Un barco con treinta y cinco personas, el cuatro coma dos por ciento de veinte mil. ~ Un barco con 35 personas, el 4,2% de 20.000.
        @pt Um barco com cento e vinte pessoas, sete vírgula cinco por cento, ou 8 por cento. ~ Um barco com 120 pessoas, 7,5%, ou 8%.
        @it Una barca con quarantadue persone, il tre virgola cinque per cento. ~ Una barca con 42 persone, il 3,5%.
        @nl Een boot met vijfentwintig gasten, zes komma vijf procent. ~ Een boot met 25 gasten, 6,5%.
        @de zwei Millionen dreihunderttausend ~ 2.300.000
        @it grazie mille
        @pl To jest ten dom.
    ");
}

#[test]
fn a_rewritten_word_spans_its_spoken_words_and_keeps_them() {
    let plain = transcript("for three point five million dollars at 9am");
    let written = plain.rewritten(&options("numerals"));
    let found = written
        .words()
        .map(|it| (&it.word[..], it.start, it.end, it.spoken.as_ref().map(Vec::len)));
    let expected = [
        ("for", 0.0, 0.25, None),
        ("$3.5", 0.25, 1.0, Some(3)),
        ("million", 1.0, 1.5, Some(2)),
        ("at", 1.5, 1.75, None),
        ("9", 1.75, 1.875, Some(1)),
        ("a.m.", 1.875, 2.0, Some(0)),
    ];
    assert_eq!(Vec::from_iter(found), expected);
    assert_eq!(written.as_spoken(), plain);
}
