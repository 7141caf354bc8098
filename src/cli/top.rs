//! `reaperd top`

use super::{
    remote::Socket,
    view::screen::{Highlighted, Screen, Tone},
};
use crate::{monitor::control::Parameters, platform::signals, util::text};
use anyhow::{Result, bail, ensure};
use ratatui::{
    DefaultTerminal,
    crossterm::event::{self, KeyCode, KeyModifiers},
};
use std::{
    io::{self, IsTerminal},
    mem::ManuallyDrop,
    time::{Duration, Instant},
};
use tokio::time::timeout;

const REFRESH: Duration = Duration::from_secs(1);
const TIMEOUT: Duration = Duration::from_secs(3);
const NOTICE_TIME: Duration = Duration::from_secs(4);
/// Seconds of history to fetch: one for each column of a wide terminal.
const HISTORY: usize = 400;

pub async fn run(socket: Socket) -> Result<()> {
    ensure!(io::stdout().is_terminal(), "top needs a terminal; `reaperd status` prints the same figures");
    let screen = Screen::new(socket.snapshot(HISTORY).await?);
    // Dropping the terminal would panic after a hangup.
    let mut terminal = ManuallyDrop::new(ratatui::try_init().inspect_err(|_| drop(ratatui::try_restore()))?);
    let ended = show(&mut terminal, &socket, screen).await;
    let _ = (terminal.show_cursor(), ratatui::try_restore());
    ended
}

async fn show(terminal: &mut DefaultTerminal, socket: &Socket, mut screen: Screen) -> Result<()> {
    let mut refreshed = Instant::now();
    let mut noticed = Instant::now();
    while !signals::take_stop() {
        terminal.draw(|frame| frame.render_widget(&screen, frame.area()))?;
        if !event::poll(REFRESH.saturating_sub(refreshed.elapsed()))? {
            screen.notice.take_if(|_| noticed.elapsed() > NOTICE_TIME);
            screen.refresh(timeout(TIMEOUT, socket.snapshot(HISTORY)).await.ok().and_then(Result::ok));
            refreshed = Instant::now();
        } else if let Some(key) = event::read()?.as_key_press_event() {
            screen.notice = None;
            match key.code {
                KeyCode::Char('c') if key.modifiers == KeyModifiers::CONTROL => break,
                KeyCode::Char('q') | KeyCode::Esc => break,
                KeyCode::Up | KeyCode::Char('k') => screen.move_cursor(-1),
                KeyCode::Down | KeyCode::Char('j') => screen.move_cursor(1),
                // A frozen daemon would run the command at some later time, when it wakes.
                KeyCode::Char(letter @ ('p' | 'r' | 's')) if !screen.is_stale => {
                    screen.notice = Some(match act(socket, letter, screen.chosen()).await {
                        Ok(done) => (done, Tone::Good),
                        Err(error) => (text::printable(&format!("{error:#}"), 400), Tone::Bad),
                    });
                    noticed = Instant::now();
                }
                _ => {}
            }
        }
    }
    Ok(())
}

/// Sends the command for a key press, and returns the notice to show.
async fn act(socket: &Socket, letter: char, chosen: Highlighted<'_>) -> Result<String> {
    let mut parameters = Parameters::default();
    let what = match (letter, chosen) {
        ('s', Highlighted::Pool(pool)) => {
            let number = pool.priority + 1;
            parameters.task = Some(pool.task.clone());
            parameters.pool = Some(number.to_string());
            socket.command("switch", parameters).await?;
            return Ok(format!("Pool {number} comes first now, and is mined once it has work."));
        }
        ('s', _) => bail!("Choose a pool with the arrow keys first."),
        (_, Highlighted::Pool(_)) => bail!("Choose a task, a device or the first line with the arrow keys first."),
        (_, Highlighted::Everything) => "everything".into(),
        (_, Highlighted::Task(task)) => parameters.task.insert(task.name.clone()).clone(),
        (_, Highlighted::Device(device)) => parameters.device.insert(device.id.clone()).clone(),
    };
    let (method, done) = if letter == 'p' { ("pause", "Paused") } else { ("resume", "Resumed") };
    socket.command(method, parameters).await?;
    Ok(format!("{done} {what}."))
}
