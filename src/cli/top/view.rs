//! The screen of `reaperd top`, made to fit 80 by 24.

use crate::{
    mining::shares::{Outcome, PoolSnapshot, PoolState, ShareRecord, Tally},
    monitor::snapshot::{DeviceSnapshot, Snapshot},
    plumbing::text,
    status::DeviceState,
};
use anyhow::Result;
use jiff::{Timestamp, tz::TimeZone};
use ratatui::{
    Frame,
    layout::{
        Constraint,
        Constraint::{Fill, Length},
        Layout,
    },
    style::{Color, Stylize},
    text::Line,
    widgets::{Block, Borders, Paragraph, RenderDirection, Row, Sparkline, Table},
};
use std::collections::VecDeque;

const KEPT_RATES: usize = 1000;

pub struct View {
    snapshot: Snapshot,
    /// One a second, the newest first.
    rates: VecDeque<u64>,
    is_cut_off: bool,
}

impl View {
    pub fn new(snapshot: Snapshot) -> Self {
        Self { rates: [snapshot.speed.hashrate.last_10s.0 as u64].into(), snapshot, is_cut_off: false }
    }

    pub fn update(&mut self, snapshot: Result<Snapshot>) {
        self.is_cut_off = snapshot.is_err();
        self.rates.truncate(KEPT_RATES - 1);
        self.rates.push_front(snapshot.as_ref().map_or(0, |snapshot| snapshot.speed.hashrate.last_10s.0 as u64));
        if let Ok(snapshot) = snapshot {
            self.snapshot = snapshot;
        }
    }

    pub fn draw(&self, frame: &mut Frame) {
        let Snapshot { devices, pools, recent_shares, .. } = &self.snapshot;
        let table_height = |rows: usize| Length(rows as u16 + 1);
        let heights = [Length(3), Fill(1), table_height(devices.len()), table_height(pools.len()), Fill(1)];
        let [heading, graph, device_area, pool_area, share_area] =
            Layout::vertical(heights).spacing(u16::from(devices.len() + pools.len() < 8)).areas(frame.area());
        frame.render_widget(self.heading(), heading);

        let shown = self.rates.iter().take(graph.width.into());
        let title = format!(
            "Hashrate, one column a second, 0 to {} ",
            text::metric(shown.clone().max().map_or(0.0, |&peak| peak as f64), "H/s")
        );
        let sparkline = Sparkline::default().data(shown).direction(RenderDirection::RightToLeft).cyan();
        frame.render_widget(sparkline.block(Block::new().borders(Borders::TOP).title(title).reset()), graph);

        let columns = [
            ("Device", Length(10)),
            ("Name", Fill(1)),
            ("State", Length(11)),
            ("Rate", Length(10)),
            ("Sensors", Length(12)),
            ("Acc/Rej/HW", Length(13)),
        ];
        frame.render_widget(table(&columns, devices.iter().map(device_row)), device_area);
        let columns = [
            ("Pool", Fill(1)),
            ("State", Length(11)),
            ("Algorithm", Length(10)),
            ("Difficulty", Length(12)),
            ("Acc/Rej/HW", Length(13)),
        ];
        frame.render_widget(table(&columns, pools.iter().map(pool_row)), pool_area);
        let columns = [
            ("Share at", Length(8)),
            ("Device", Length(10)),
            ("Reached", Length(8)),
            ("Latency", Length(8)),
            ("Outcome", Fill(1)),
        ];
        frame.render_widget(table(&columns, recent_shares.iter().map(share_row)), share_area);
    }

    fn heading(&self) -> Paragraph<'_> {
        let Snapshot { version, uptime_seconds, speed, shares, .. } = &self.snapshot;
        let uptime = text::seconds(*uptime_seconds);
        let title = match self.is_cut_off {
            true => Line::from("The daemon does not answer; these figures are old. q quits.").red(),
            false => Line::from(format!("reaperd {version}, up {uptime}, blocks {}. q quits.", shares.blocks)),
        };
        Paragraph::new(vec![title.bold(), speed.to_string().into(), shares.to_string().into()])
    }
}

fn table<'a>(columns: &[(&'a str, Constraint)], rows: impl Iterator<Item = Row<'a>>) -> Table<'a> {
    let header = Row::new(columns.iter().map(|column| column.0)).reversed();
    Table::new(rows, columns.iter().map(|column| column.1)).header(header)
}

fn counts(tally: &Tally) -> String {
    format!("{}/{}/{}", tally.accepted, tally.rejected, tally.hardware_errors)
}

fn device_row(device: &DeviceSnapshot) -> Row<'static> {
    let colour = match device.condition.state {
        DeviceState::Working => Color::Reset,
        state if !state.is_sound() => Color::Red,
        _ => Color::Yellow,
    };
    let (name, rate) = (text::printable(&device.name, 80), device.speed.current());
    Row::new([
        device.id.clone(),
        name,
        device.condition.state.to_string(),
        rate,
        device.condition.reading.to_string(),
        counts(&device.shares),
    ])
    .fg(colour)
}

fn pool_row(pool: &PoolSnapshot) -> Row<'static> {
    let difficulty = pool.difficulty.map(|difficulty| difficulty.to_string()).unwrap_or_default();
    let row = Row::new([
        pool.url.clone(),
        pool.state.to_string(),
        pool.algorithm.to_string(),
        difficulty,
        counts(&pool.shares),
    ]);
    if pool.state == PoolState::Down { row.red() } else { row }
}

fn share_row(share: &ShareRecord) -> Row<'static> {
    let time = Timestamp::from_second(share.time as i64).unwrap_or_default().to_zoned_datetime(TimeZone::system());
    let remark = share
        .reason
        .as_deref()
        .or(share.block.then_some("a block"))
        .map_or(String::new(), |remark| format!(": {remark}"));
    let row = Row::new([
        time.strftime("%T").to_string(),
        share.device.clone(),
        share.hash_difficulty.to_string(),
        share.latency_ms.map_or(String::new(), |ms| format!("{ms:.0} ms")),
        share.outcome.name().replace('_', " ") + &remark,
    ]);
    row.fg(match share.outcome {
        Outcome::Accepted => Color::Green,
        Outcome::Stale => Color::Yellow,
        _ => Color::Red,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use ratatui::{Terminal, backend::TestBackend};

    #[test]
    fn eight_gpus_fit_80_by_24_and_a_tiny_screen_does_no_harm() {
        let device = |index| DeviceSnapshot { id: format!("opencl:0:{index}"), ..Default::default() };
        let mut view = View::new(Snapshot { devices: (0..8).map(device).collect(), ..Default::default() });
        view.update(Err(anyhow::anyhow!("gone")));
        let [_, screen] = [(3, 2), (80, 24)].map(|(width, height)| {
            let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
            terminal.draw(|frame| view.draw(frame)).unwrap();
            terminal.backend().to_string()
        });
        for part in ["does not answer", "Hashrate", "opencl:0:7", "Difficulty", "Outcome"] {
            assert!(screen.contains(part), "{screen}");
        }
    }
}
