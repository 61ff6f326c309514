class_name Chain
extends RefCounted
## A studio's own class with the name of one of the game's types, which must not break the bindings.
