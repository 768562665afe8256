%% The IR of each function here is kept as a snapshot.
-module(ir).
-export([sum/2, fib/1, ranges/1, floats/2, switch/1, record/2, maps/1, match/1, build/2, closure/2, handler/1, wait/1]).

-record(r, {a, b}).

sum([X | Rest], Total) -> sum(Rest, Total + X);
sum([], Total) -> Total.

fib(N) when N < 2 -> N;
fib(N) -> fib(N - 1) + fib(N - 2).

ranges(X) -> (X band 255) * 3 div 2.

floats(X, Y) when is_float(X) -> X * X + Y / 2.

switch(1) -> one;
switch(2) -> two;
switch(X) -> {other, X}.

record(R, X) -> R#r{b = [X | R#r.a]}.

maps(#{key := X}) -> #{b => X, a => 1}.

match(<<1, Size:16/little, Rest/binary>>) -> {Size, Rest}.

build(Base, X) -> <<Base/binary, X:16, "!">>.

closure(Fun, X) -> Fun(fun() -> X end).

handler(X) -> try lists:sum(X) catch throw:Thrown -> {X, Thrown} end.

wait(Tag) -> receive {Tag, Reply} -> Reply after 5 -> timeout end.
