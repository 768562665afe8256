/* A tracer module whose state is {Receiver, Tag}. It sends on the events with that tag. */
#include <erl_nif.h>

static const ERL_NIF_TERM *state_of(ErlNifEnv *env, ERL_NIF_TERM state) {
    const ERL_NIF_TERM *parts;
    int count;
    enif_get_tuple(env, state, &count, &parts);
    return parts;
}

static ERL_NIF_TERM enabled(ErlNifEnv *env, int argc, const ERL_NIF_TERM argv[]) {
    const ERL_NIF_TERM *state = state_of(env, argv[1]);
    ErlNifPid receiver;
    enif_get_local_pid(env, state[0], &receiver);
    if (enif_is_identical(argv[0], enif_make_atom(env, "trace_status")))
        return enif_make_atom(env, enif_is_process_alive(env, &receiver) ? "trace" : "remove");
    return enif_make_atom(env, enif_is_identical(argv[0], state[1]) ? "trace" : "discard");
}

static ERL_NIF_TERM pass_on(ErlNifEnv *env, const char *callback, const ERL_NIF_TERM argv[]) {
    ErlNifPid receiver;
    enif_get_local_pid(env, state_of(env, argv[1])[0], &receiver);
    enif_send(env, &receiver, NULL, enif_make_tuple4(env, enif_make_atom(env, callback), argv[0], argv[3], argv[4]));
    return enif_make_atom(env, "ok");
}

static ERL_NIF_TERM trace(ErlNifEnv *env, int argc, const ERL_NIF_TERM argv[]) {
    return pass_on(env, "trace", argv);
}

static ERL_NIF_TERM trace_call(ErlNifEnv *env, int argc, const ERL_NIF_TERM argv[]) {
    return pass_on(env, "trace_call", argv);
}

static ERL_NIF_TERM double_it(ErlNifEnv *env, int argc, const ERL_NIF_TERM argv[]) {
    int number;
    return enif_get_int(env, argv[0], &number) ? enif_make_int(env, 2 * number) : enif_make_badarg(env);
}

static ErlNifFunc functions[] = {
    {"enabled", 3, enabled}, {"trace", 5, trace}, {"trace_call", 5, trace_call}, {"double", 1, double_it},
};

ERL_NIF_INIT(tracer_module, functions, NULL, NULL, NULL, NULL)
