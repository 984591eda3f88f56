use std::collections::BTreeMap;

use testkit::chaos::Report;

/// Watchers last two minutes, so memory climbs that long. A sample is taken every six seconds or so.
const FEWEST_SAMPLES: usize = 45;
const TOLERATED_GROWTH: f64 = 1.25;

pub(crate) fn print(report: &Report, faults: &BTreeMap<&str, u64>) {
    for violation in report.violations.iter().take(10) {
        println!("\n{violation}");
    }
    table("Faults", faults);
    table("Calls on which the API", &report.api_faults);
    table("Renames", &report.answers);
    table(
        "Sessions",
        report
            .findings
            .iter()
            .map(|(finding, count)| (format!("{finding:?}"), count)),
    );

    let mut repairs = report.repairs.clone();
    repairs.sort();
    if let Some(longest) = repairs.last() {
        let (count, median) = (repairs.len(), repairs[repairs.len() / 2]);
        println!(
            "\nLate writes undone: {count}, after {median:.1?} at the median and {longest:.1?} at most."
        );
    }
}

fn table<'a>(title: &str, rows: impl IntoIterator<Item = (impl AsRef<str>, &'a u64)>) {
    println!("\n{title}");
    for (label, count) in rows {
        println!("{count:>9}  {}", label.as_ref());
    }
}

/// Compares the last fifth of the run with the third.
pub(crate) fn memory_is_flat(samples: &[u64]) -> bool {
    if samples.len() < FEWEST_SAMPLES {
        println!("The run was too short to judge memory.");
        return true;
    }
    let fifths: [f64; 5] = std::array::from_fn(|fifth| {
        let mut part = samples[fifth * samples.len() / 5..(fifth + 1) * samples.len() / 5].to_vec();
        part.sort();
        part[part.len() / 2] as f64 / 1e6
    });
    let is_flat = fifths[4] <= fifths[2] * TOLERATED_GROWTH;
    let verdict = if is_flat { "flat" } else { "GROWING" };
    println!(
        "Memory of the gateway that was never killed, by fifths of the run: {fifths:.1?} MB, {verdict}."
    );
    is_flat
}
