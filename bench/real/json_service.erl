%% An HTTP service that prices the orders posted to it as JSON, behind OTP's httpd or Cowboy.
-module(json_service).
-export([main/1, do/1, init/2]).

-include_lib("inets/include/httpd.hrl").

-spec main([string()]) -> ok.
main([Server, Scheme, Port]) ->
    {ok, _} = application:ensure_all_started([ssl, inets]),
    %% wrk drops its connections without a word.
    ok = logger:set_application_level(ssl, error),
    ?MODULE = ets:new(?MODULE, [named_table, public, {read_concurrency, true}]),
    true = ets:insert(?MODULE, [{<<"SE">>, 25}, {<<"DE">>, 19}]),
    {ok, _} = listen(Server, Scheme, list_to_integer(Port)),
    ok = file:write_file("pid", os:getpid()),
    io:put_chars("listening\n"),
    true = ets:give_away(?MODULE, spawn(timer, sleep, [infinity]), rates),
    ok.

listen("httpd", Scheme, Port) ->
    %% httpd writes a reply's head and body apart, and takes no options for plain sockets.
    ok = application:set_env(kernel, inet_default_listen_options, [{nodelay, true}]),
    Socket = case Scheme of
        "http" -> ip_comm;
        "https" -> {ssl, certificate()}
    end,
    inets:start(httpd, [{port, Port}, {bind_address, {127, 0, 0, 1}}, {socket_type, Socket}, {modules, [?MODULE]},
                        {server_name, "orders"}, {server_root, "."}, {document_root, "."}]);
listen("cowboy", Scheme, Port) ->
    {ok, _} = application:ensure_all_started(cowboy),
    Address = [{ip, {127, 0, 0, 1}}, {port, Port}],
    Options = #{env => #{dispatch => cowboy_router:compile([{'_', [{"/orders", ?MODULE, []}]}])},
                max_keepalive => infinity},
    case Scheme of
        "http" -> cowboy:start_clear(orders, Address, Options);
        "https" -> cowboy:start_tls(orders, Address ++ certificate(), Options)
    end.

certificate() ->
    Key = [{key, {namedCurve, secp256r1}}, {digest, sha256}],
    public_key:pkix_test_data(#{root => Key, peer => Key}).

%% httpd's callback.
-spec do(#mod{}) -> {proceed, list()}.
do(#mod{method = "POST", request_uri = "/orders", entity_body = Body}) ->
    Reply = invoice(iolist_to_binary(Body)),
    Head = [{code, 200}, {content_type, "application/json"}, {content_length, integer_to_list(iolist_size(Reply))}],
    {proceed, [{response, {response, Head, Reply}}]}.

%% Cowboy's callback.
-spec init(map(), []) -> {ok, map(), []}.
init(#{method := <<"POST">>} = Request, State) ->
    {ok, Body, Read} = cowboy_req:read_body(Request),
    {ok, cowboy_req:reply(200, #{<<"content-type">> => <<"application/json">>}, invoice(Body), Read), State}.

invoice(Order) ->
    #{<<"customer">> := #{<<"country">> := Country} = Customer, <<"items">> := Items} = json:decode(Order),
    Lines = [#{sku => Sku, tags => lists:sort(Tags), cents => Quantity * Cents}
             || #{<<"sku">> := Sku, <<"tags">> := Tags, <<"quantity">> := Quantity, <<"cents">> := Cents} <- Items],
    Net = lists:sum([Cents || #{cents := Cents} <- Lines]),
    Tax = Net * ets:lookup_element(?MODULE, Country, 2) div 100,
    json:encode(#{customer => Customer, lines => Lines, net => Net, tax => Tax, total => (Net + Tax) / 100}).
