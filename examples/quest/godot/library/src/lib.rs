zoneweave_godot::export!(quest::Quest);
