%% Seeded choices, and the text helpers that the generator's modules share.
-module(random_choice).
-export([pick/1, weighted/1, one_of/1, one_in/1, some/2, text/2, commas/1, fresh/1, names/1, since/2]).

pick(List) -> lists:nth(rand:uniform(length(List)), List).

%% Picks from a list of {Weight, Item}.
weighted(Items) -> weighted(rand:uniform(lists:sum([Weight || {Weight, _} <- Items])), Items).

weighted(N, [{Weight, Item} | _]) when N =< Weight -> Item;
weighted(N, [{Weight, _} | Items]) -> weighted(N - Weight, Items).

one_of(Makers) -> (pick(Makers))().
one_in(N) -> rand:uniform(N) =:= 1.
some(Most, Make) -> [Make() || _ <- lists:seq(1, rand:uniform(Most))].

text(Format, Arguments) -> lists:flatten(io_lib:format(Format, Arguments)).
commas(Items) -> lists:join(", ", Items).

%% A variable is {Type, Name}.
fresh(Type) -> {Type, [$V | integer_to_list(put(variables, get(variables) + 1))]}.
names(Variables) -> commas([Name || {_, Name} <- Variables]).

%% The items, if this OTP is at least that release.
since(Release, Items) -> [Item || list_to_integer(erlang:system_info(otp_release)) >= Release, Item <- Items].
