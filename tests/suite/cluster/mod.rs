//! Against a real API server.

mod admission;
mod commands;
mod evidence;
mod learning;
mod lifecycle;
mod reapply;
mod recording;
