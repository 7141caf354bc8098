//! Both views with a large rig, long names and small screens.

use super::{
    page,
    screen::{Highlighted, Screen},
};
use crate::{
    mining::{
        pow::Difficulty,
        shares::{PoolSnapshot, PoolState, Tally},
    },
    monitor::snapshot::{DeviceSnapshot, Snapshot, Speed, TaskSnapshot},
    status::{Celsius, Condition, Rate, Rates, Reading},
    testing::seeded,
};
use console::measure_text_width;
use proptest::prelude::*;
use ratatui::{buffer::Buffer, layout::Rect, widgets::Widget};

fn rig(devices: usize, name: &str) -> Snapshot {
    let speed = |algorithm: &str, rate| Speed {
        algorithm: Some(algorithm.into()),
        unit: "H/s".into(),
        rate: Rates { last_10s: Rate(rate), ..Rates::default() },
        ..Speed::default()
    };
    let task = |name: &str, algorithm, rate| TaskSnapshot {
        name: name.into(),
        speed: speed(algorithm, rate),
        history: vec![Rate(rate); 20],
        ..Default::default()
    };
    let reading = Reading {
        celsius: Some(Celsius(71.0)),
        watts: Some(310.0),
        fan_percent: Some(55),
        core_mhz: Some(1980),
        memory_mhz: Some(2619),
        ..Reading::default()
    };
    let device = |index| DeviceSnapshot {
        id: format!("opencl:0:{index}"),
        name: name.into(),
        pci: Some(format!("0000:{index:02x}:00.0")),
        condition: Condition { task: Some("main".into()), reading, ..Condition::default() },
        speed: speed("scrypt", 9.5e6),
        shares: Tally { accepted: 1_234_567, best_difficulty: Difficulty(65_540.0), ..Tally::default() },
        hashes_per_joule: Some(30_645.0),
        ..Default::default()
    };
    let pool = PoolSnapshot {
        url: format!("stratum+tcp://{name}:3333"),
        state: PoolState::Down,
        last_error: Some("it said no ".repeat(30)),
        ..Default::default()
    };
    Snapshot {
        tasks: vec![task("main", "scrypt", 9.5e6), task("spare", "sha256d", 8.4e9)],
        devices: (0..devices).map(device).collect(),
        pools: vec![pool],
        ..Default::default()
    }
}

fn lines_of(screen: &Screen, width: u16, height: u16) -> Vec<String> {
    let mut buffer = Buffer::empty(Rect::new(0, 0, width, height));
    screen.render(buffer.area, &mut buffer);
    (0..height).map(|y| (0..width).map(|x| buffer[(x, y)].symbol()).collect()).collect()
}

fn text_of(screen: &Screen, width: u16, height: u16) -> String {
    lines_of(screen, width, height).join("\n")
}

#[test]
fn status_shows_what_the_cards_report_even_at_80_columns() {
    let page = page::render(&rig(2, "NVIDIA GeForce RTX 4090 Laptop GPU with a long name"), 80);
    for part in ["Best", "71 °C", "310 W", "55%", "1980 MHz", "2619 MHz", "30.64 kH/J", "9.500 MH/s", "8.400 GH/s"] {
        assert!(page.contains(part), "{part}: {page}");
    }
    assert_eq!(page.split_whitespace().filter(|&word| word == "no").count(), 30, "a failure is never cut: {page}");
}

#[test]
fn eight_gpus_and_a_graph_for_each_task_fit_80_by_24() {
    let text = text_of(&Screen::new(rig(8, "NVIDIA H100 80GB HBM3")), 80, 24);
    for part in ["opencl:0:7", "main: scrypt, peak 9.500 MH/s", "spare: sha256d, peak 8.400 GH/s", "q quit"] {
        assert!(text.contains(part), "{part}: {text}");
    }
    assert!(text.lines().any(|line| line.matches(&"█".repeat(20)).count() == 2), "each has its own scale: {text}");
}

#[test]
fn the_cursor_reaches_every_row_of_a_rig_that_is_taller_than_the_screen() {
    let mut screen = Screen::new(rig(40, "card"));
    screen.move_cursor(1000);
    assert!(matches!(screen.chosen(), Highlighted::Pool(_)), "the cursor must not wrap to where p pauses all");
    screen.move_cursor(-1);
    assert!(matches!(screen.chosen(), Highlighted::Device(device) if device.id == "opencl:0:39"));
    assert!(text_of(&screen, 80, 24).contains("> opencl:0:39"));
    screen.refresh(Some(rig(1, "card")));
    assert!(matches!(screen.chosen(), Highlighted::Pool(_)));
}

#[test]
fn figures_are_marked_as_old_only_while_the_daemon_is_silent() {
    let mut screen = Screen::new(rig(1, "card"));
    screen.notice = Some(("Paused.".into(), super::screen::Tone::Good));
    for (answer, is_stale) in [(None, true), (Some(rig(1, "card")), false)] {
        screen.refresh(answer);
        assert_eq!(text_of(&screen, 80, 24).contains("these figures are old"), is_stale);
    }
}

proptest! {
    #![proptest_config(seeded())]
    #[test]
    fn no_line_is_too_wide_or_has_control_characters(name in "[a-z 語é\x1b\n]{0,120}", width in 0..120usize, height in 0..40u16) {
        let snapshot = rig(3, &name);
        let page = page::render(&snapshot, width);
        let screen = lines_of(&Screen::new(snapshot), width as u16, height);
        prop_assert!(!screen.concat().contains(char::is_control), "{:?}", screen);
        for line in page.lines() {
            prop_assert!(measure_text_width(line) <= width && !line.contains(char::is_control), "{}", line);
        }
    }
}
