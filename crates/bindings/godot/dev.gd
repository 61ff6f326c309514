class_name ZoneweaveDev
extends RefCounted
## Logs in to a world that the [code]dev[/code] command runs on this machine.

const _TIMEOUT_SECONDS: float = 10.0
const _CANCELLED: int = -1


## Gets a token from [code]dev[/code], and starts to connect [param client], which must be in the
## tree. Await it. On failure it returns false, and the client reports the error.
static func log_in(
	client: ZoneweaveClient,
	player: int,
	player_name: String = "",
	data: String = "",
	url: String = "http://127.0.0.1:8080"
) -> bool:
	if not client.is_inside_tree():
		return client.report("add the client to the tree before you log in")
	# JSON.stringify would print a player from 2^63 up as negative.
	var fields: Array[String] = [
		String.num_uint64(player), JSON.stringify(player_name), JSON.stringify(data)
	]
	var body: String = '{"player":%s,"name":%s,"data":%s}' % fields
	var address: String = url.trim_suffix("/") + "/login"
	var request: HTTPRequest = HTTPRequest.new()
	request.timeout = _TIMEOUT_SECONDS
	client.add_child(request, false, Node.INTERNAL_MODE_BACK)
	var headers: PackedStringArray = ["Content-Type: application/json"]
	if request.request(address, headers, HTTPClient.METHOD_POST, body) != OK:
		request.queue_free()
		return client.report("cannot send a request to %s" % address)
	# A request that leaves the tree is cancelled with no signal.
	request.tree_exiting.connect(request.request_completed.emit.bind(_CANCELLED, 0, [], []))
	var response: Array = await request.request_completed
	request.queue_free()
	if response[0] == _CANCELLED:
		return false
	if response[0] != HTTPRequest.RESULT_SUCCESS:
		return client.report("nothing answers at %s: is `dev` running?" % address)
	var reply: PackedByteArray = response[3]
	return _connect(client, reply.get_string_from_utf8())


static func _connect(client: ZoneweaveClient, reply: String) -> bool:
	var json: JSON = JSON.new()
	var login: Dictionary = {}
	if json.parse(reply) == OK and json.data is Dictionary:
		login = json.data
	if not login.has_all(["gateway", "token"]):
		return client.report("the login was refused: %s" % reply.left(200))
	client.gateways = [str(login["gateway"])]
	client.trust = ZoneweaveClient.Certificates.INSECURE_DEV
	return client.connect_to_world(str(login["token"]))
