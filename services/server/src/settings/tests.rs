use std::collections::BTreeSet;

use clap::CommandFactory;
use zoneweave_cluster::Tuning;

use super::*;

fn try_read(line: &str, environment: &[(&str, &str)], file: &str) -> Result<Settings, String> {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("world.toml");
    std::fs::write(&path, file).unwrap();
    let words = ["zoneweave"].into_iter().chain(line.split(' '));
    let args = words.map(|word| if word == "FILE" { path.clone().into() } else { word.into() });
    let lookup = |name: &str| {
        let (_, value) = environment.iter().find(|(variable, _)| *variable == name)?;
        Some(if *value == "FILE" { path.clone().into() } else { value.into() })
    };
    read(args.collect(), lookup).map_err(|refusal| match refusal {
        Refusal::Wrong(line) => line,
        Refusal::Help(help) => help.to_string(),
    })
}

fn zone(line: &str, environment: &[(&str, &str)], file: &str) -> Zone {
    match try_read(line, environment, file).unwrap().command {
        Command::Zone(zone) => zone,
        other => panic!("read as {other:?}"),
    }
}

#[test]
fn a_flag_beats_the_environment_which_beats_the_file() {
    let file = "redis = 'redis://file'\ntick-rate = 10\nzone_size = 100\nseed = 1";
    let environment =
        [("ZONEWEAVE_TICK_RATE", "20"), ("ZONEWEAVE_ZONE_SIZE", "200"), ("ZONEWEAVE_SEED", "")];
    let Zone { redis, shape, tuning, .. } =
        zone("zone --config FILE --tick-rate 60", &environment, file);
    assert_eq!((shape.tick_rate, shape.zone_size, shape.seed), (Some(60), Some(200), Some(1)));
    assert_eq!((&*redis, shape.zones), ("redis://file", None));
    assert_eq!(tuning.tuning(), Tuning::default());
}

#[test]
fn one_file_serves_every_command() {
    let file = "redis = 'r'\ncount = 7\nlisten = '127.0.0.1:1'\n[zone]\nlisten = '127.0.0.1:2'\n\
                [bots]\ngateway = ['a:1', 'b:2']";
    assert_eq!(zone("zone", &[("ZONEWEAVE_CONFIG", "FILE")], file).listen.unwrap().port(), 2);
    let command = |line| try_read(line, &[], file).unwrap().command;
    assert!(matches!(command("--config FILE dev"), Command::Dev(dev) if dev.listen.port() == 1));
    let Command::Bots(bots) = command("bots --config FILE") else { panic!("not bots") };
    assert_eq!((bots.count, bots.gateway.len()), (7, 2));
    let Command::Audit(audit) = command("audit --config FILE --data d") else { panic!("no audit") };
    assert_eq!((audit.store.redis, audit.store.data), (None, Some("d".into())));
}

#[test]
fn the_settings_of_admin_go_on_either_side_of_its_verb_and_beat_the_lower_layers() {
    let file = "keys = 'k'\n[admin]\nconsole = 'file:1'\njson = true";
    for (line, host) in [
        ("admin --config FILE --console flag:1 kick 7", "flag"),
        ("admin kick 7 --console flag:1 --config FILE", "flag"),
        ("admin kick 7 --config FILE", "file"),
    ] {
        let Command::Admin(admin) = try_read(line, &[], file).unwrap().command else { panic!() };
        assert_eq!((&*admin.console.host, admin.keys, admin.json), (host, Some("k".into()), true));
        assert!(matches!(admin.verb, Verb::Kick { player: 7 }));
    }
}

#[test]
fn a_player_who_is_set_for_tokens_does_not_narrow_an_export() {
    let settings = try_read("export out --config FILE", &[("ZONEWEAVE_PLAYER", "1")], "player = 2");
    assert!(matches!(settings.unwrap().command, Command::Export(Export { player: None, .. })));
}

#[test]
fn the_lower_layers_reach_a_command_whose_operand_follows_two_dashes() {
    let settings = try_read("export -- -out", &[("ZONEWEAVE_REDIS", "r")], "");
    let Command::Export(Export { store, file, .. }) = settings.unwrap().command else { panic!() };
    assert_eq!((store.redis, file), (Some("r".into()), "-out".into()));
}

#[test]
fn a_switch_works_from_every_layer_and_the_environment_can_turn_it_off() {
    let insecure = |line, value, file| {
        try_read(line, &[("ZONEWEAVE_INSECURE_DEV", value)], file).unwrap().insecure_dev
    };
    assert!(insecure("--insecure-dev bots", "0", ""));
    assert!(insecure("bots --insecure-dev", "", ""));
    assert!(insecure("bots", "1", ""));
    assert!(insecure("bots --config FILE", "", "insecure-dev = true"));
    assert!(!insecure("bots --config FILE", "false", "insecure-dev = true"));
    assert!(!insecure("bots", "", ""));
}

#[test]
fn the_games_content_and_settings_come_from_every_layer() {
    let file = "content = 'maps'\ngame-setting = ['a=1', 'b=x=y']";
    for (line, variable) in [
        ("dev --content maps --game-setting a=1 --game-setting b=x=y", ""),
        ("replay f --content maps", "a=1,b=x=y"),
        ("bots --config FILE", ""),
    ] {
        let settings = try_read(line, &[("ZONEWEAVE_GAME_SETTING", variable)], file);
        let content = settings.unwrap().game_content();
        assert_eq!(content.dir(), Some("maps".as_ref()));
        assert_eq!(["a", "b"].map(|key| content.setting(key)), [Some("1"), Some("x=y")]);
    }
    assert!(try_read("dev --game-setting hard", &[], "").unwrap_err().contains("KEY=VALUE"));
}

#[test]
fn a_file_saved_on_windows_reads_like_a_clean_one() {
    let file = "\u{feff}Redis = 'r'\r\n\r\n[Zone]\r\nZONES = '3X2'\r\nlinger = 5.0\r\n";
    let zone = zone("zone --config FILE", &[], file);
    assert_eq!((zone.shape.zones, zone.tuning.tuning().linger_ms), (Some(Grid(3, 2)), 5000));
}

#[test]
fn a_wrong_file_is_refused_in_one_line_that_names_the_cause() {
    for (file, cause) in [
        ("tick_rte = 30", "unknown key \"tick_rte\""),
        ("[gateway]\ncount = 1", "unknown key \"count\" in [gateway]"),
        ("[world]\nzones = '2x2'", "[world]"),
        ("tick-rate = 500", "'500' for '--tick-rate"),
        ("zone-size = 64\nzone_size = 64", "twice"),
        ("seed = 1\nredis = redis://:hunter2@host", "line 2"),
        ("insecure-dev = 'perhaps'", "--insecure-dev"),
    ] {
        let line = try_read("dev --config FILE", &[], file).unwrap_err();
        assert!(line.contains(cause) && line.contains("world.toml"), "{line}");
        assert!(!line.contains('\n') && !line.contains("hunter2"), "{line}");
    }
}

#[test]
fn a_wrong_flag_or_variable_is_refused_in_one_line_that_names_it() {
    for (line, lease_ms, cause) in [
        ("dev --zone 2x2", "", "--zone"),
        ("dev --zones 0x2", "", "1 to 4,096"),
        ("dev --listen 4433", "", "HOST:PORT"),
        ("dev --log verbose", "", "debug"),
        ("dev", "5", "ZONEWEAVE_LEASE_MS"),
        ("zone", "", "--redis"),
        ("admin teleport 7 1,NaN", "", "X,Y"),
        ("admin teleport 7 1,1e9", "", "X,Y"),
        ("admin move 1 node:1", "", "a column and a row"),
        ("admin command 7 {}", "", "--key"),
        ("bots --link lag=1", "", "lag=1"),
    ] {
        let said = try_read(line, &[("ZONEWEAVE_LEASE_MS", lease_ms)], "").unwrap_err();
        assert!(said.contains(cause) && !said.contains('\n'), "{said}");
    }
}

#[test]
fn the_reference_lists_exactly_the_commands_and_flags() {
    let reference = include_str!("../../../../docs/settings.md");
    let first_cells =
        reference.lines().filter_map(|row| row.strip_prefix("| `")?.split('|').next());
    let words: BTreeSet<_> = first_cells.flat_map(|cell| cell.split(['`', ' '])).collect();
    let listed: BTreeSet<_> = words.iter().filter_map(|word| word.strip_prefix("--")).collect();

    let root = Settings::command();
    let commands = root.get_subcommands().chain([&root]);
    let flags = commands.flat_map(|command| command.get_arguments().filter_map(|a| a.get_long()));
    assert_eq!(listed, flags.collect());
    assert!(root.get_subcommands().all(|command| words.contains(command.get_name())));
}
