class_name Words
## The rules' values, in a player's words.

const REFUSALS: Dictionary[Quest.Refusal, String] = {
	Quest.Refusal.TOO_FAR: "You are too far away.",
	Quest.Refusal.NOT_YOURS: "You don't have that.",
	Quest.Refusal.TOO_SOON: "Not yet. Wait a little.",
	Quest.Refusal.TOO_LONG: "That is too long to say at once.",
	Quest.Refusal.FORBIDDEN: "You aren't allowed to do that.",
	Quest.Refusal.BUSY: "The world is busy. Try again.",
	Quest.Refusal.BAD_NAME: "A name has up to 24 letters and digits, from one alphabet.",
	Quest.Refusal.BAD_TEXT: "That has characters that can't be said.",
	Quest.Refusal.BAD_TERMS: "Ask at least 1 coin, and no less for buying at once.",
	Quest.Refusal.TAKEN: "That name is taken.",
	Quest.Refusal.NOT_FOUND: "That isn't there.",
	Quest.Refusal.NOT_A_MEMBER: "That is only for members.",
	Quest.Refusal.ALREADY_A_MEMBER: "That hero is already a member.",
	Quest.Refusal.TOO_LOW: "That bid is too low.",
	Quest.Refusal.FULL: "There is no room.",
}
const CAUSES: Dictionary[Quest.Cause, String] = {
	Quest.Cause.OUTBID: "You were outbid.",
	Quest.Cause.WON: "You won an auction.",
	Quest.Cause.SOLD: "Your lot was sold.",
	Quest.Cause.UNSOLD: "Nobody bid for your lot.",
	Quest.Cause.DISBANDED: "Your guild has ended, and its bank is yours.",
}
const RANKS: Dictionary[Quest.Rank, String] = {
	Quest.Rank.MEMBER: "Member",
	Quest.Rank.OFFICER: "Officer",
	Quest.Rank.LEADER: "Leader",
}
const GROUPS: Dictionary[Quest.Group, String] = {
	Quest.Group.GUILD: "Guild",
	Quest.Group.PARTY: "Party",
}


static func refusal(why: Quest.Refusal, order: Quest.Order) -> String:
	if (
		why == Quest.Refusal.TOO_FAR
		and order is not Quest.OrderOffer
		and order is not Quest.OrderAccept
	):
		return "There is no %s within reach." % ("gate" if order is Quest.OrderSetGate else "chest")
	if why == Quest.Refusal.FORBIDDEN and order is Quest.OrderChat:
		return "An officer has muted you."
	if why == Quest.Refusal.FORBIDDEN and order is Quest.OrderBid:
		return "You can't bid for your own lot."
	if why == Quest.Refusal.FORBIDDEN and order is Quest.OrderJoin:
		return "That invitation has lapsed."
	if why == Quest.Refusal.ALREADY_A_MEMBER and order is not Quest.OrderInvite:
		return "Leave the one that you are in first."
	return REFUSALS[why]


## An unclaimed name ends in the player's id, of which the last digits are enough to show.
static func hero(name: String) -> String:
	var mark: int = name.rfind(" #")
	return (
		name if mark < 0 else "%s #%s" % [name.left(mini(mark, 24)), name.substr(mark + 2).right(3)]
	)


static func item(it: Quest.Item) -> String:
	var runes: String = "" if it.runes.is_empty() else " of " + " and ".join(it.runes)
	return it.name.capitalize() + runes


static func items(all: Array[Quest.Item]) -> String:
	return "nothing" if all.is_empty() else ", ".join(all.map(item))


static func coins(count: int) -> String:
	return "1 coin" if count == 1 else "%d coins" % count
