%% A gen_statem that speaks the server's side of SMTP, to a client that sometimes gets it wrong.
-module(mail_protocol).
-behaviour(gen_statem).
-export([run/1]).
-export([init/1, callback_mode/0, connected/3, ready/3, envelope/3, message/3]).

-define(SESSIONS_PER_SCALE, 110).
-define(MAILS_PER_SESSION, 6).

-record(session, {client, sender, recipients = [], lines = [], delivered = []}).

-type result() :: gen_statem:event_handler_result(connected | ready | envelope | message).

-spec run(pos_integer()) -> term().
run(Scale) ->
    erlang:phash2([session(N) || N <- lists:seq(1, Scale * ?SESSIONS_PER_SCALE)]).

session(N) ->
    {ok, Server} = gen_statem:start_link(?MODULE, [], []),
    Script = [<<"MAIL FROM:<early@example.org>">>, <<"helo client.example.org">>]
        ++ lists:append([mail(N + I) || I <- lists:seq(1, ?MAILS_PER_SESSION)]),
    Codes = [gen_statem:call(Server, {line, Line}) || Line <- Script],
    erlang:phash2({Codes, gen_statem:call(Server, quit)}).

mail(N) ->
    Address = fun(K) -> <<"<user", (integer_to_binary(K))/binary, "@example.org>">> end,
    [<<"MAIL FROM:", (Address(N))/binary>>, <<"RCPT TO:nobody">>]
        ++ [<<"RCPT TO:", (Address(N * K))/binary>> || K <- lists:seq(1, 1 + N rem 3)]
        ++ [<<"DATA">>, <<"Subject: Minutes">>, <<"X-Priority: 3">>, <<>>]
        ++ lists:duplicate(N rem 8, <<"The committee met, and agreed to meet again.">>)
        ++ [<<"..and so on">>, <<".">>, <<"NOOP">>].

-spec callback_mode() -> state_functions.
callback_mode() -> state_functions.

-spec init([]) -> {ok, connected, #session{}}.
init([]) -> {ok, connected, #session{}}.

-spec connected(gen_statem:event_type(), term(), #session{}) -> result().
connected({call, From}, {line, Line}, Session) ->
    case command(Line) of
        {helo, Client} -> {next_state, ready, Session#session{client = Client}, {reply, From, 250}};
        Other -> unexpected(From, Other)
    end;
connected(Type, Event, Session) ->
    any_state(Type, Event, Session).

-spec ready(gen_statem:event_type(), term(), #session{}) -> result().
ready({call, From}, {line, Line}, Session) ->
    case command(Line) of
        {mail, {ok, Sender}} ->
            {next_state, envelope, Session#session{sender = Sender, recipients = []}, {reply, From, 250}};
        Other ->
            unexpected(From, Other)
    end;
ready(Type, Event, Session) ->
    any_state(Type, Event, Session).

-spec envelope(gen_statem:event_type(), term(), #session{}) -> result().
envelope({call, From}, {line, Line}, #session{recipients = Recipients} = Session) ->
    case command(Line) of
        {rcpt, {ok, Recipient}} ->
            {keep_state, Session#session{recipients = [Recipient | Recipients]}, {reply, From, 250}};
        data when Recipients =/= [] ->
            {next_state, message, Session#session{lines = []}, [{reply, From, 354}, {state_timeout, 600_000, idle}]};
        Other ->
            unexpected(From, Other)
    end;
envelope(Type, Event, Session) ->
    any_state(Type, Event, Session).

-spec message(gen_statem:event_type(), term(), #session{}) -> result().
message({call, From}, {line, <<".">>}, #session{lines = Lines, delivered = Delivered} = Session) ->
    {Headers, Body} = lists:splitwith(fun(Line) -> Line =/= <<>> end, lists:reverse(Lines)),
    Mail = #{from => Session#session.sender, to => Session#session.recipients, size => iolist_size(Body),
             headers => maps:from_list([header(Header) || Header <- Headers])},
    {next_state, ready, Session#session{delivered = [Mail | Delivered]}, {reply, From, 250}};
message({call, From}, {line, Line}, #session{lines = Lines} = Session) ->
    {keep_state, Session#session{lines = [unstuff(Line) | Lines]}, {reply, From, more}};
message(Type, Event, Session) ->
    any_state(Type, Event, Session).

any_state({call, From}, quit, #session{client = Client, delivered = Delivered}) ->
    {stop_and_reply, normal, {reply, From, {Client, Delivered}}};
any_state(state_timeout, idle, _Session) ->
    {stop, idle}.

unexpected(From, noop) -> {keep_state_and_data, {reply, From, 250}};
unexpected(From, unknown) -> {keep_state_and_data, {reply, From, 500}};
unexpected(From, {_, error}) -> {keep_state_and_data, {reply, From, 501}};
unexpected(From, _) -> {keep_state_and_data, {reply, From, 503}}.

command(Line) ->
    [Verb | Arguments] = binary:split(Line, <<" ">>),
    case {string:uppercase(Verb), Arguments} of
        {<<"HELO">>, [Client]} -> {helo, Client};
        {<<"MAIL">>, [<<"FROM:", Path/binary>>]} -> {mail, address(Path)};
        {<<"RCPT">>, [<<"TO:", Path/binary>>]} -> {rcpt, address(Path)};
        {<<"DATA">>, []} -> data;
        {<<"NOOP">>, []} -> noop;
        _ -> unknown
    end.

address(Path) ->
    case binary:split(Path, [<<"<">>, <<"@">>, <<">">>], [global]) of
        [<<>>, User, Domain, <<>>] -> {ok, {User, Domain}};
        _ -> error
    end.

header(Line) ->
    [Name, Value] = binary:split(Line, <<":">>),
    {string:lowercase(Name), string:trim(Value)}.

unstuff(<<".", Rest/binary>>) -> Rest;
unstuff(Line) -> Line.
