//! Learning across workloads and from long histories, and the backtests that measure it.

use std::fmt::Write;

use serde_json::Value;

use crate::support::process::Folder;

const HEADER: &str = "namespace,workload,executors,executor_cores,executor_memory,runtime_s\n";

/// Workloads that are three times as slow with four executors as with any other number, which no model expects.
pub fn quirky(namespace: &str, workloads: usize) -> String {
    let mut rows = String::from(HEADER);
    for (workload, executors) in (0..workloads).flat_map(|workload| [2, 4, 8, 16].map(|count| (workload, count))) {
        let seconds = (300 + 40 * workload + (workload * executors) % 7) * if executors == 4 { 3 } else { 1 };
        writeln!(rows, "{namespace},quirky-{workload},{executors},4,8g,{seconds}").unwrap();
    }
    rows
}

fn newcomer(history: &str, options: &str) -> f64 {
    let folder = Folder::new();
    folder.write("history.csv", format!("{history}b,new,2,4,8g,100\nb,new,16,4,8g,100\n"));
    let asked = "namespace,workload,executors,executor_cores,executor_memory\nb,new,4,4,8g\n";
    let rows = folder.foresize(&format!("predict --history history.csv --input - -o json {options}"), asked).json();
    rows[0]["predicted_s"].as_f64().unwrap()
}

#[test]
fn a_workload_learns_from_its_own_namespace_and_from_another_only_if_they_are_pooled() {
    let alone = newcomer(HEADER, "");
    assert!(alone < 130.0);
    assert_eq!(newcomer(&quirky("a", 6), ""), alone);
    assert_eq!(newcomer(&quirky("a", 6), "--pool a,c --pool b,d"), alone);
    for informed in [newcomer(&quirky("b", 6), ""), newcomer(&quirky("a", 6), "--pool a,b")] {
        assert!((240.0..330.0).contains(&informed), "{informed}");
    }
    let twice = Folder::new().foresize("train mhac --history - --out . --pool a,b --pool b,c", &quirky("a", 1));
    twice.fails_with(&["b in one pool at most"]);
}

#[test]
fn peers_that_have_nothing_in_common_are_not_believed() {
    let mut rows = String::from(HEADER);
    for (workload, executors) in (0..6).flat_map(|workload| [2u32, 4, 8, 16].map(|count| (workload, count))) {
        let seconds = 1000.0
            * f64::from(executors).powf([-0.9, -0.3, -0.7][workload % 3])
            * if (workload, executors) == (0, 4) { 9.0 } else { 1.0 };
        writeln!(rows, "b,plain-{workload},{executors},4,8g,{seconds:.0}").unwrap();
    }
    assert!((newcomer(&rows, "") / newcomer(HEADER, "") - 1.0).abs() < 0.15);
}

#[test]
fn a_history_longer_than_a_profile_is_used_whole() {
    let seconds = |executors: u32, depth: u32| (50 + 900 / executors) * depth * depth;
    let mut rows = String::from("workload,executors,executor_cores,executor_memory,param.depth,runtime_s\n");
    for (depth, executors) in (1..=9).flat_map(|depth| (2..10).map(move |executors| (depth, executors))) {
        if (depth, executors) != (2, 5) {
            writeln!(rows, "tree,{executors},4,8g,{depth},{}", seconds(executors, depth)).unwrap();
        }
    }
    let folder = Folder::new();
    let asked = "workload,executors,executor_cores,executor_memory,param.depth\ntree,5,4,8g,2\ntree,5,8,16g,2\n";
    let rows =
        folder.write("history.csv", rows).foresize("predict --history history.csv --input - -o json", asked).json();
    let ratio = |row: usize, of: &str, to: f64| rows[row][of].as_f64().unwrap() / to;
    assert!((ratio(0, "predicted_s", seconds(5, 2).into()) - 1.0).abs() < 0.02, "{rows}");
    assert!(ratio(1, "high_s", rows[1]["low_s"].as_f64().unwrap()) > 1.3, "the cores have never been varied: {rows}");
}

#[test]
fn a_long_history_of_repeats_keeps_their_scatter_in_its_interval() {
    for sizes in [1, 3, 24] {
        let row = |run: usize| format!("a,etl,{},4,8g,{}\n", 10 + run % sizes, 550 + (run * 37) % 101);
        let folder = Folder::new();
        folder.write("history.csv", format!("{HEADER}{}", (0..144).map(row).collect::<String>()));
        let asked = "workload,executors,executor_cores,executor_memory\netl,10,4,8g\n";
        let rows = folder.foresize("predict --history history.csv --input - -o json", asked).json();
        let width = rows[0]["high_s"].as_f64().unwrap() - rows[0]["low_s"].as_f64().unwrap();
        assert!((70.0..160.0).contains(&width), "{sizes} sizes: {rows}");
    }
}

#[test]
fn training_on_a_history_adapts_the_model_and_mixes_no_namespaces_unasked() {
    let folder = Folder::new();
    let flat = (0..8).flat_map(|job| [2, 4, 8, 16].map(|executors| format!("a,flat-{job},{executors},4,8g,400\n")));
    folder.write("history.csv", format!("{HEADER}{}", flat.collect::<String>()));
    folder.foresize("train mhac --history history.csv --out adapted", "").ok();
    let asked = "workload,executors,executor_cores,executor_memory\nnew,16,4,8g\n";
    let predict = |models: &str| {
        let command = format!("predict --history - --input asked.csv -o json {models}");
        let rows = folder.write("asked.csv", asked).foresize(&command, &format!("{HEADER}a,new,8,4,8g,400\n")).json();
        rows[0]["predicted_s"].as_f64().unwrap()
    };
    assert!((predict("--models adapted") - 400.0).abs() < 0.8 * (predict("") - 400.0).abs());

    let mixed = quirky("a", 1) + "b,other,2,4,8g,100\n";
    folder.foresize("train mhac --history - --out mixed", &mixed).fails_with(&["--pool a,b"]);
    folder
        .foresize("train mhac --history - --out lone", &format!("{HEADER}a,one,2,4,8g,9\n"))
        .fails_with(&["no workload"]);
}

fn row<'a>(rows: &'a Value, test: &str, method: &str) -> &'a Value {
    rows.as_array().unwrap().iter().find(|row| row["test"] == test && row["method"] == method).unwrap()
}

#[test]
fn evaluate_scores_hidden_runs_as_they_would_be_scored_by_hand() {
    let history = format!("{HEADER}a,etl,2,4,8g,100\na,etl,2,4,8g,200\na,etl,2,4,8g,100\na,etl,2,4,8g,300\n");
    let ran = Folder::new().foresize("evaluate --history - -o json", &history);
    assert!(ran.err.contains("tuning is not replayed"));
    let rows = ran.json();
    let last = row(&rows, "next run", "last run");
    let figures = ["runs", "mape_percent", "rmse_s", "mae_s", "r2"].map(|name| last[name].as_f64().unwrap());
    assert_eq!(figures, [3.0, 72.22, 141.42, 133.33, -2.0]);
    assert!(last["coverage_percent"].is_null() && row(&rows, "next run", "foresize")["coverage_percent"].is_number());
    Folder::new()
        .foresize("evaluate --history -", &format!("{HEADER}a,etl,2,4,8g,100\n"))
        .fails_with(&["too few runs"]);
}

#[test]
fn evaluate_replays_tuning_beside_doing_nothing() {
    let flat = [4, 6, 8, 12, 16, 24, 32].map(|executors| format!("a,etl,{executors},4,8g,500\n")).concat();
    let rows = Folder::new().foresize("evaluate --history - --only tuning -o json", &format!("{HEADER}{flat}")).json();
    let waste = |method: &str| row(&rows, "tuning over all sizes", method)["waste_percent"].as_f64().unwrap();
    assert!(waste("never tuned") > 100.0 && waste("foresize") < waste("never tuned") / 2.0, "{rows}");
    assert_eq!(row(&rows, "tuning over all sizes", "foresize")["late_percent"], 0);
}
