class_name Session
extends Node
## What every window needs of the client: orders whose refusals are explained, the hero's groups,
## and who has which name.

## The bag, the guild or the party has changed.
signal changed
signal refused(why: String)
signal noted(news: String)

var client: QuestClient
## Empty until the server has sent it.
var bag: Quest.Bag = Quest.Bag.new()

var _has_bag: bool = false
var _followed: Dictionary[Quest.Group, Zoneweave.Name] = {}


func _init(of: QuestClient) -> void:
	client = of
	client.private_updated.connect(_take_bag)
	client.subscribed.connect(changed.emit.unbind(1))
	client.named_updated.connect(changed.emit.unbind(1))
	client.unsubscribed.connect(_follow_again)


func player() -> int:
	return ZoneweaveId.player_of(client.my_id())


## Gives null if the order was not carried out, and then the player has been told why.
func order(what: Quest.Order) -> Quest.Answer:
	return _answer(await client.command(what), what)


## The same for a query.
func ask(whom: Zoneweave.Name, what: Quest.Order) -> Quest.Answer:
	return _answer(await client.query(whom, what), what)


func say_to(group: Quest.Group, text: String) -> void:
	if name_of(group):
		ask(name_of(group), Quest.OrderChat.new(Quest.ChannelGroup.new(), text))
	else:
		refused.emit("You are not in a %s." % Words.GROUPS[group].to_lower())


func name_of(group: Quest.Group) -> Zoneweave.Name:
	return bag.claims.guild if group == Quest.Group.GUILD else bag.claims.party


## Null unless the hero is a member, and the subscription has begun.
func look_of(group: Quest.Group) -> Quest.Look:
	return client.named(name_of(group)) if name_of(group) else null


func members_of(group: Quest.Group) -> Dictionary[int, Quest.Member]:
	var look: Quest.Look = look_of(group)
	if look and look.details is Quest.DetailsGuild:
		return (look.details as Quest.DetailsGuild).roster.members
	if look and look.details is Quest.DetailsParty:
		return (look.details as Quest.DetailsParty).roster.members
	return {}


func has_rank(group: Quest.Group, least: Quest.Rank) -> bool:
	var me: Quest.Member = members_of(group).get(player())
	return me != null and me.rank >= least


## The id of the player who goes by a name, anywhere in the world. Null if there is none.
func find_player(hero: String) -> Variant:
	for id: Vector4i in client.others():
		if ZoneweaveId.is_player(id) and Words.hero(client.public_of(id).name) == hero:
			return ZoneweaveId.player_of(id)
	var owner_of_name: Zoneweave.Name = client.lookup_hero_name(hero)
	if owner_of_name:
		var outcome: Quest.Outcome = await client.query(owner_of_name, Quest.OrderWhoIs.new())
		if outcome.reply is Quest.ResultAnswerRefusalOk:
			return (
				((outcome.reply as Quest.ResultAnswerRefusalOk).value as Quest.AnswerPlayer).value
			)
	refused.emit('Nobody called "%s" was found.' % hero)
	return null


func _answer(outcome: Quest.Outcome, what: Quest.Order) -> Quest.Answer:
	if not outcome.ok:
		refused.emit("The world did not answer.")
	elif outcome.reply is Quest.ResultAnswerRefusalErr:
		refused.emit(Words.refusal((outcome.reply as Quest.ResultAnswerRefusalErr).value, what))
	else:
		return (outcome.reply as Quest.ResultAnswerRefusalOk).value
	return null


func _take_bag() -> void:
	var before: Quest.Bag = bag
	if not client.private_state():
		return
	bag = client.private_state()
	if _has_bag:
		_note_changes(before)
	_has_bag = true
	_follow_groups()


func _note_changes(before: Quest.Bag) -> void:
	var gone: Array = before.items.map(Words.item)
	for item: String in bag.items.map(Words.item):
		if item in gone:
			gone.erase(item)
		else:
			noted.emit("You receive: %s." % item)
	for item: String in gone:
		noted.emit("You part with: %s." % item)
	if bag.coins > before.coins:
		noted.emit("You receive %s." % Words.coins(bag.coins - before.coins))


func _follow_groups() -> void:
	for group: Quest.Group in Words.GROUPS:
		var old: Zoneweave.Name = _followed.get(group)
		var claimed: Zoneweave.Name = name_of(group)
		if old and not (claimed and claimed.key == old.key):
			_followed.erase(group)
			client.unsubscribe(old)
		if claimed and group not in _followed:
			_followed[group] = claimed
			client.subscribe(claimed)
	changed.emit()


## An expelled hero's claim goes a moment after their subscription, so this waits before it asks.
func _follow_again(ended: Zoneweave.Name) -> void:
	for group: Quest.Group in _followed.keys():
		if _followed[group].kind == ended.kind and _followed[group].key == ended.key:
			_followed.erase(group)
	changed.emit()
	get_tree().create_timer(2).timeout.connect(_follow_groups)
