//! `reaperd top`

mod view;

use super::remote::Socket;
use crate::daemon::signals;
use anyhow::{Result, ensure};
use futures_util::FutureExt;
use ratatui::{
    DefaultTerminal,
    crossterm::{
        event,
        event::{KeyCode, KeyModifiers},
    },
};
use std::{
    io,
    io::IsTerminal,
    time::{Duration, Instant},
};
use view::View;

const REFRESH: Duration = Duration::from_secs(1);

pub async fn run(socket: Socket) -> Result<()> {
    ensure!(io::stdout().is_terminal(), "top needs a terminal; `reaperd status` prints the same figures");
    let view = View::new(socket.snapshot(0).await?);
    let result = watch(ratatui::try_init()?, view, &socket).await;
    ratatui::restore();
    result
}

async fn watch(mut terminal: DefaultTerminal, mut view: View, socket: &Socket) -> Result<()> {
    let mut refreshed = Instant::now();
    while signals::next().now_or_never().is_none() {
        terminal.draw(|frame| view.draw(frame))?;
        if !event::poll(REFRESH.saturating_sub(refreshed.elapsed()))? {
            view.update(socket.snapshot(0).await);
            refreshed = Instant::now();
        } else if let Some(key) = event::read()?.as_key_press_event() {
            let is_interrupt = key.code == KeyCode::Char('c') && key.modifiers == KeyModifiers::CONTROL;
            if is_interrupt || matches!(key.code, KeyCode::Char('q') | KeyCode::Esc) {
                break;
            }
        }
    }
    Ok(())
}
