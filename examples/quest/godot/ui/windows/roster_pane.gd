class_name RosterPane
extends VBoxContainer
## The members of a guild or a party, and what the hero's rank lets them do about each.

const ICONS: Dictionary[Quest.Rank, String] = {
	Quest.Rank.MEMBER: "party",
	Quest.Rank.OFFICER: "guild",
	Quest.Rank.LEADER: "crown",
}

var _session: Session
var _group: Quest.Group
var _members: Dictionary[int, Quest.Member] = {}
var _list: Picker
var _guest: LineEdit
var _invite: Button
var _promote: Button
var _demote: Button
var _mute: Button
var _expel: Button


func _init(session: Session, group: Quest.Group) -> void:
	_session = session
	_group = group
	Widgets.label(self, "Members", Style.FAINT)
	_list = Picker.new(self, Vector2(0, 120))
	_list.item_selected.connect(refresh.unbind(1))
	var row: HBoxContainer = Widgets.row(self)
	_promote = Widgets.button(row, "Promote", _change_rank.bind(1))
	_demote = Widgets.button(row, "Demote", _change_rank.bind(-1))
	_mute = Widgets.button(row, "Mute", _toggle_mute)
	_expel = Widgets.button(
		row, "Expel", func() -> void: session.order(Quest.OrderExpel.new(group, _list.picked()))
	)
	row = Widgets.row(self)
	_guest = Widgets.field(row, "A hero's name", 32)
	_guest.text_submitted.connect(_send_invitation.unbind(1))
	_invite = Widgets.button(row, "Invite", _send_invitation)
	Widgets.button(row, "Leave", session.order.bind(Quest.OrderLeave.new(group)))


func refresh() -> void:
	_members = _session.members_of(_group)
	var players: Array[int] = _members.keys()
	players.sort_custom(
		func(a: int, b: int) -> bool: return [-_members[a].rank, a] < [-_members[b].rank, b]
	)
	_list.show_values(players, _describe)
	var picked: Quest.Member = _picked()
	var outranks: bool = picked != null and _session.has_rank(_group, picked.rank + 1 as Quest.Rank)
	_promote.disabled = not (outranks and _session.has_rank(_group, Quest.Rank.LEADER))
	_promote.text = "Give lead" if picked and picked.rank == Quest.Rank.OFFICER else "Promote"
	_demote.disabled = _promote.disabled or picked.rank == Quest.Rank.MEMBER
	_mute.disabled = not outranks
	_mute.text = "Unmute" if picked and picked.is_muted else "Mute"
	_expel.disabled = not outranks
	_invite.disabled = not _session.has_rank(_group, Quest.Rank.OFFICER)


func _picked() -> Quest.Member:
	return null if _list.picked() == null else _members[_list.picked()]


func _describe(player: int) -> Array:
	var member: Quest.Member = _members[player]
	var text: String = "%s  ·  %s" % [Words.hero(member.name), Words.RANKS[member.rank]]
	return [player, text + (", muted" if member.is_muted else ""), ICONS[member.rank]]


func _change_rank(step: int) -> void:
	var rank: Quest.Rank = _picked().rank + step as Quest.Rank
	_session.order(Quest.OrderSetRank.new(_group, _list.picked(), rank))


func _toggle_mute() -> void:
	_session.order(Quest.OrderSetMuted.new(_group, _list.picked(), not _picked().is_muted))


func _send_invitation() -> void:
	var hero: String = _guest.text.strip_edges()
	_guest.release_focus()
	var player: Variant = await _session.find_player(hero)
	if player != null and await _session.order(Quest.OrderInvite.new(_group, player)):
		_guest.clear()
		_session.noted.emit("You have invited %s." % hero)
