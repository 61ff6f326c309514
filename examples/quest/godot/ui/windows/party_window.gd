class_name PartyWindow
extends GameWindow
## Forms a party, or shows the hero's.

var _forming: VBoxContainer
var _roster: RosterPane


func _init(session: Session) -> void:
	super(session, "Party", "party")
	_forming = Widgets.column(_body)
	Widgets.paragraph(_forming, "Up to five heroes see each other's health, however far apart.")
	Widgets.button(_forming, "Form a party", session.order.bind(Quest.OrderFormParty.new()))
	_roster = RosterPane.new(session, Quest.Group.PARTY)
	_body.add_child(_roster)


func _refresh() -> void:
	_roster.visible = _session.look_of(Quest.Group.PARTY) != null
	_forming.visible = not _roster.visible
	_roster.refresh()
