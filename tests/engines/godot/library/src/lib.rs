//! The engines' test game as a Godot library.

zoneweave_godot::export!(probe::Probe);
