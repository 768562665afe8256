%% Matching and updating nested records, as the callbacks of a connection handler do.
-module(record_updates).
-export([run/1]).

-define(EVENTS_PER_SCALE, 790_000).

-record(stats, {sent = 0, acked = 0, lost = 0, bytes = 0, resets = 0}).
-record(rtt, {smoothed = 100, variance = 10, best = 1000}).
-record(conn, {
    id,
    phase = closed,
    window = 1,
    threshold = 64,
    in_flight = 0,
    sequence = 0,
    last_event = none,
    rtt = #rtt{},
    stats = #stats{}
}).

-spec run(pos_integer()) -> term().
run(Scale) ->
    #conn{sequence = Sequence, rtt = Rtt, stats = Stats} =
        loop(Scale * ?EVENTS_PER_SCALE, Scale, #conn{id = Scale}),
    {Sequence, Rtt, Stats}.

loop(0, _Seed, Conn) -> Conn;
loop(N, Seed, Conn) -> loop(N - 1, next(Seed), handle(event(Seed), Conn)).

event(Seed) ->
    case Seed band 255 of
        0 -> reset;
        Kind when Kind < 8 -> loss;
        Kind when Kind < 128 -> {ack, 20 + (Seed bsr 8) band 127};
        _ -> {send, 64 + (Seed bsr 8) band 1023}
    end.

handle(_, #conn{phase = closed} = Conn) ->
    Conn#conn{phase = slow_start, window = 1, in_flight = 0};
handle(reset, #conn{stats = Stats} = Conn) ->
    Conn#conn{phase = closed, stats = Stats#stats{resets = Stats#stats.resets + 1}};
handle({send, Size}, #conn{in_flight = Open, window = Window} = Conn) when Open < Window ->
    #stats{sent = Sent, bytes = Bytes} = Stats = Conn#conn.stats,
    Conn#conn{
        in_flight = Open + 1,
        sequence = (Conn#conn.sequence + Size) band 16#FFFFFFFF,
        stats = Stats#stats{sent = Sent + 1, bytes = Bytes + Size}
    };
handle({ack, Delay}, #conn{in_flight = Open, stats = Stats} = Conn) when Open > 0 ->
    grow(Conn#conn{
        in_flight = Open - 1,
        rtt = observe(Delay, Conn#conn.rtt),
        stats = Stats#stats{acked = Stats#stats.acked + 1}
    });
handle(loss, #conn{window = Window, stats = Stats} = Conn) ->
    Half = max(2, Window div 2),
    Lost = Stats#stats.lost + 1,
    Conn#conn{phase = steady, window = Half, threshold = Half, stats = Stats#stats{lost = Lost}};
handle(Event, Conn) ->
    Conn#conn{last_event = Event}.

grow(#conn{phase = slow_start, window = Window, threshold = Limit} = Conn) when Window < Limit ->
    Conn#conn{window = Window * 2};
grow(#conn{window = Window} = Conn) ->
    Conn#conn{phase = steady, window = Window + 1}.

observe(Delay, #rtt{smoothed = Smoothed, variance = Variance, best = Best} = Rtt) ->
    Rtt#rtt{
        smoothed = (7 * Smoothed + Delay) div 8,
        variance = (3 * Variance + abs(Smoothed - Delay)) div 4,
        best = min(Best, Delay)
    }.

next(Seed) -> Seed * 48271 rem 2147483647.
