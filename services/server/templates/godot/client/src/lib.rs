//! The game's client as a library, which Godot loads.

zoneweave_godot::export!(rules::MyGame);
