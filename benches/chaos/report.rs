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

/// A freeze leaves a burst of connections that the allocator is slow to give back, so this looks at
/// the least that each fifth of the run needed. A leak would raise that.
pub(crate) fn memory_is_flat(samples: &[u64]) -> bool {
    if samples.len() < FEWEST_SAMPLES {
        println!("The run was too short to judge memory.");
        return true;
    }
    let floors: [f64; 5] = std::array::from_fn(|fifth| {
        let part = &samples[fifth * samples.len() / 5..(fifth + 1) * samples.len() / 5];
        *part.iter().min().unwrap() as f64 / 1e6
    });
    let is_flat = floors[4] <= floors[2] * TOLERATED_GROWTH;
    let verdict = if is_flat { "flat" } else { "GROWING" };
    let peak = *samples.iter().max().unwrap() as f64 / 1e6;
    println!("Memory of the gateway that was never killed: {verdict}, at most {peak:.0} MB.");
    println!("The least in each fifth of the run: {floors:.0?} MB.");
    is_flat
}
