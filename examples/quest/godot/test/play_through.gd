extends SceneTree
## Two players go through the client, in a new world with no bots whose login is at PROBE_HTTP.

const Player: GDScript = preload("res://test/player.gd")

var ada: Player
var bo: Player


func _initialize() -> void:
	Engine.max_fps = 60
	await process_frame
	ada = _new_player("Ada")
	bo = _new_player("Bo")
	var steps: Array[Callable] = [
		log_in,
		chat,
		cross_a_border,
		loot,
		fight,
		trade,
		guild,
		party,
		market,
		gate,
		ferry,
		log_in_elsewhere
	]
	for step: Callable in steps:
		await step.call()
		print("passed: ", step.get_method())
	quit()


func log_in() -> void:
	await ada.click("Enter the world")
	await ada.sees("Your hero needs a name.")
	for player: Player in [ada, bo]:
		await _enter(player, player.name)
		await player.until(
			"a claimed name",
			func() -> bool: return player.main.play.session.bag.claims.name != null
		)
	await ada.until("Bo's figure", func() -> bool: return _figure_of(bo, ada) != null)


func chat() -> void:
	ada.tap(KEY_ENTER)
	ada.type("[b]Well[/b] met, [color=red]good sir")
	await bo.sees("[Nearby] Ada: [b]Well[/b] met, [color=red]good sir")
	await ada.until(
		"no window, as G was typed", func() -> bool: return "no guild" not in ada.screen()
	)


func cross_a_border() -> void:
	var zones: Array[int] = []
	await ada.walk_to(-4, 0)
	ada.main.play.client.handoff.connect(zones.append)
	await ada.walk_to(7, 0)
	await ada.until("a handoff to the east", func() -> bool: return 1 in zones)
	await bo.until(
		"Ada's figure to follow",
		func() -> bool:
			return _figure_of(ada, bo).position.distance_to(ada.main.camera.target) < 0.1
	)


func loot() -> void:
	ada.tap(KEY_E)
	await ada.sees("There is no chest within reach.")
	await ada.walk_to(-1, -2)
	await ada.click("Loot")
	await ada.sees("You receive: Ring of frost and luck.")


func fight() -> void:
	# Bo keeps out of the wolf's sight, as a hero who is felled loses an item.
	await bo.walk_to(3, -4)
	ada.hold(KEY_F, true)
	await ada.walk_to(-3, 10)
	await ada.sees("You receive: Fang of venom.")
	ada.hold(KEY_F, false)
	await bo.until(
		"a dead wolf",
		func() -> bool:
			return bo.main.play.crowd.figures.values().any(
				func(it: Figure) -> bool: return it.model.is_dead
			)
	)


func trade() -> void:
	await ada.walk_to(-1, 0)
	await bo.walk_to(2, 0)
	ada.tap(KEY_T)
	await ada.pick(0, "Bo")
	await ada.pick(1, "Fang")
	await ada.pick(2, "Bread")
	await ada.click("Offer")
	await bo.sees("Ada offers a trade.\nYou get: Fang of venom\nYou give: Bread")
	await bo.click("Accept")
	await ada.sees("You receive: Bread.")
	await bo.until(
		"a swap", func() -> bool: return bo.carries("Fang of venom") and not bo.carries("Bread")
	)


func guild() -> void:
	ada.tap(KEY_G)
	bo.tap(KEY_G)
	await ada.fill("The guild's title", "Oak Wardens")
	await ada.sees("Ada  ·  Leader")
	await bo.fill("The guild's title", "oak wardens")
	await bo.sees("That name is taken.")
	await ada.fill("A hero's name", "Nemo")
	await ada.sees('Nobody called "Nemo" was found.')
	# No figure has this spelling, so the server is asked who has the name.
	await ada.fill("A hero's name", "BO")
	await bo.sees("Ada invites you to the guild Oak Wardens.")
	await bo.click("Accept")
	await ada.pick(0, "Bo")
	await ada.click("Mute")
	await bo.sees("Bo  ·  Member, muted")
	await bo.fill("Say to the guild", "Hello?")
	await bo.sees("An officer has muted you.")
	await ada.click("Unmute")
	await ada.click("Promote")
	await bo.sees("Bo  ·  Officer")
	await ada.pick(2, "Ring")
	await ada.click("Deposit")
	await bo.pick(1, "Ring")
	await bo.click("Withdraw")
	await bo.sees("You receive: Ring of frost and luck.")
	await bo.fill("Say to the guild", "[i]Thanks")
	await ada.sees("[Guild] Bo: [i]Thanks")
	await ada.click("Expel")
	await bo.sees("You are in no guild.")


func party() -> void:
	ada.tap(KEY_P)
	await ada.click("Form a party")
	await ada.fill("A hero's name", "Bo")
	await bo.click("Accept")
	await ada.until(
		"Bo's health in the party's list",
		func() -> bool:
			var bars: Array[Node] = ada.find_children("*", "ProgressBar", true, false)
			return bars.size() == 2 and bars[1].value == bo.main.play.crowd.me().look.health
	)


func market() -> void:
	bo.tap(KEY_M)
	await bo.pick(1, "Fang")
	await bo.click("Sell for 10 minutes")
	await bo.sees("Fang of venom  ·  5 coins, or 20 at once")
	ada.tap(KEY_M)
	await ada.pick(0, "Fang")
	await ada.click("Bid")
	await ada.sees("Fang of venom  ·  6 coins")


func gate() -> void:
	ada.tap(KEY_Q)
	await ada.sees("There is no gate within reach.")
	await ada.walk_to(0, -35)
	await ada.click("Gate")
	await bo.until("an open gate", func() -> bool: return bo.the(Quest.Kind.GATE).model.is_open)
	await bo.until("the dragon", func() -> bool: return bo.the(Quest.Kind.DRAGON) != null)


func ferry() -> void:
	# The end of the pier holds her until the ferry is there.
	await ada.walk_to(0, -43.5)
	var boat: Figure = bo.the(Quest.Kind.FERRY)
	var moorings: Vector3 = boat.position
	await bo.until("a crossing", func() -> bool: return boat.position.distance_to(moorings) > 5)
	await bo.until(
		"Ada on the deck",
		func() -> bool:
			var client: QuestClient = bo.main.play.client
			var rider: Figure = _figure_of(ada, bo)
			return (
				client.carrier_of(rider.id) == boat.id and absf(boat.to_local(rider.position).z) < 1
			)
	)


func log_in_elsewhere() -> void:
	for player: Player in [ada, bo]:
		var stats: Zoneweave.Stats = player.main.play.client.stats()
		await player.until("no hash mismatch", func() -> bool: return stats.hash_mismatches == 0)
	var again: Player = _new_player("BoAgain")
	await _enter(again, "Bo")
	await bo.sees("You were disconnected")
	await again.until("Bo's ring", again.carries.bind("Ring of frost and luck"))


func _enter(player: Player, hero: String) -> void:
	await player.fill("The server's address", OS.get_environment("PROBE_HTTP"))
	await player.fill("Your hero's name", hero)


func _new_player(title: String) -> Player:
	var player: Player = Player.new()
	player.name = title
	root.add_child(player)
	return player


func _figure_of(whom: Player, viewer: Player) -> Figure:
	return viewer.main.play.crowd.figures.get(whom.main.play.client.my_id())
