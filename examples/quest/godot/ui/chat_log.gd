class_name ChatLog
extends RichTextLabel
## The last lines of chat. They are added as plain text, so no player's markup is ever parsed.

const MOST_LINES: int = 200
const COLORS: Dictionary[String, Color] = {
	"Nearby": Style.TEXT,
	"World": Color("ffb877"),
	"Guild": Color("9fe88c"),
	"Party": Color("8cc8ff"),
	"Whisper": Color("f0a0f0"),
}


func _init(parent: Node, least_size: Vector2) -> void:
	custom_minimum_size = least_size
	scroll_following = true
	add_theme_font_size_override("normal_font_size", 13)
	parent.add_child(self)


func add_line(line: String, color: Color) -> void:
	if get_total_character_count() > 0:
		newline()
	push_color(color)
	add_text(line)
	pop()
	if get_paragraph_count() > MOST_LINES:
		remove_paragraph(0)


func add_said(channel: String, said: Quest.EventSaid) -> void:
	add_line("[%s] %s: %s" % [channel, Words.hero(said.name), said.text], COLORS[channel])
