/* The driver of linked_drivers.erl. A control operation or the first byte of a command says what to do. */

#include <erl_driver.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

#define COUNT(array) (int)(sizeof array / sizeof *array)

typedef struct {
    ErlDrvPort port;
    int pipe[2], says_goodbye;
} State;

static ErlDrvData start(ErlDrvPort port, char *command) {
    if (strstr(command, "refuse")) {
        errno = EACCES;
        return ERL_DRV_ERROR_ERRNO;
    }
    State *state = driver_alloc(sizeof *state);
    state->port = port;
    state->says_goodbye = strstr(command, "parting") != NULL;
    return (ErlDrvData)state;
}

static void say(State *state, char *text) { driver_output(state->port, text, strlen(text)); }

static void stop(ErlDrvData data) {
    if (((State *)data)->says_goodbye) say((State *)data, "goodbye");
    driver_free(data);
}

static void send_terms(State *state, ErlDrvBinary *binary) {
    double half = 0.5;
    ErlDrvUInt64 large = ~(ErlDrvUInt64)0;
    ErlDrvTermData port = driver_mk_port(state->port), caller = driver_caller(state->port);
    ErlDrvTermData good[] = {
        ERL_DRV_ATOM, driver_mk_atom("terms"), ERL_DRV_INT, -7, ERL_DRV_UINT64, (ErlDrvTermData)&large,
        ERL_DRV_FLOAT, (ErlDrvTermData)&half, ERL_DRV_NIL, ERL_DRV_LIST, 4,
        ERL_DRV_STRING_CONS, (ErlDrvTermData) "ab", 2,
        ERL_DRV_BINARY, (ErlDrvTermData)binary, 90, 5, ERL_DRV_EXT2TERM, (ErlDrvTermData) "\x83\x61\x09", 3,
        ERL_DRV_MAP, 1, ERL_DRV_TUPLE, 3};
    ErlDrvTermData short_tuple[] = {ERL_DRV_NIL, ERL_DRV_TUPLE, 2};
    ErlDrvTermData twin_keys[] = {ERL_DRV_NIL, ERL_DRV_NIL, ERL_DRV_NIL, ERL_DRV_NIL, ERL_DRV_MAP, 2};
    char results[] = {erl_drv_send_term(port, caller, good, COUNT(good)),
                      erl_drv_output_term(port, short_tuple, COUNT(short_tuple)),
                      erl_drv_output_term(port, twin_keys, COUNT(twin_keys))};
    driver_output(state->port, results, sizeof results);
}

static void work(void *number) { *(char *)number *= 2; }

static void outputv(ErlDrvData data, ErlIOVec *vector) {
    State *state = (State *)data;
    ErlDrvMonitor monitor;
    ErlIOVec queued;
    char head[2] = {0}, *number;
    driver_vec_to_buf(vector, head, 2);
    switch (head[0]) {
    case 'e': driver_outputv(state->port, "<", 1, vector, 1); break;
    case 'l': say(state, "one\ntwo and more\nthr"); driver_failure_eof(state->port); break;
    case 't': send_terms(state, vector->binv[2]); break;
    case 'T': driver_set_timer(state->port, 100000); driver_set_timer(state->port, 1); break;
    case 'm': driver_monitor_process(state->port, driver_caller(state->port), &monitor); break;
    case 'f': driver_failure_atom(state->port, "broken"); break;
    case 'a':
        *(number = driver_alloc(1)) = head[1];
        driver_async(state->port, NULL, work, number, driver_free);
        break;
    case 'q':
        driver_enqv(state->port, vector, 1);
        driver_pushq(state->port, "xfirst", 6);
        driver_deq(state->port, 1);
        driver_peekqv(state->port, &queued);
        driver_outputv(state->port, NULL, 0, &queued, 0);
        break;
    case 's':
        if (pipe(state->pipe) == 0 && write(state->pipe[1], "piped", 5) == 5)
            driver_select(state->port, (ErlDrvEvent)(long)state->pipe[0], ERL_DRV_READ | ERL_DRV_USE, 1);
        break;
    }
}

static void ready_input(ErlDrvData data, ErlDrvEvent event) {
    State *state = (State *)data;
    char bytes[3];
    long count = read((long)event, bytes, sizeof bytes);
    driver_output(state->port, bytes, count);
    if (count < 3) {
        close(state->pipe[1]);
        driver_select(state->port, event, ERL_DRV_USE, 0);
    }
}

static void stop_select(ErlDrvEvent event, void *reserved) { close((long)event); }

static void ready_async(ErlDrvData data, ErlDrvThreadData number) {
    driver_output(((State *)data)->port, (char *)number, 1);
    driver_free(number);
}

static void timeout(ErlDrvData data) { say((State *)data, "timeout"); }

static void process_exit(ErlDrvData data, ErlDrvMonitor *monitor) { say((State *)data, "down"); }

static void flush(ErlDrvData data) { driver_deq(((State *)data)->port, driver_sizeq(((State *)data)->port)); }

static ErlDrvSSizeT control(ErlDrvData data, unsigned operation, char *request, ErlDrvSizeT size, char **reply,
                            ErlDrvSizeT room) {
    ErlDrvPort port = ((State *)data)->port;
    set_port_control_flags(port, operation == 'b' ? PORT_CONTROL_FLAG_BINARY : 0);
    if (operation == 'B') set_busy_port(port, size);
    if (operation == '!') return -1;
    char *target = *reply;
    if (size > room && operation == 'b') target = ((ErlDrvBinary *)(*reply = (char *)driver_alloc_binary(size)))->orig_bytes;
    else if (size > room) target = *reply = driver_alloc(size);
    memcpy(target, request, size);
    return size;
}

static ErlDrvSSizeT call(ErlDrvData data, unsigned operation, char *request, ErlDrvSizeT size, char **reply,
                         ErlDrvSizeT room, unsigned *flags) {
    return control(data, operation, request, size, reply, room);
}

static ErlDrvEntry entry = {
    .driver_name = "linked_drivers", .start = start, .stop = stop, .outputv = outputv, .control = control,
    .call = call, .timeout = timeout, .flush = flush, .ready_input = ready_input, .stop_select = stop_select,
    .ready_async = ready_async, .process_exit = process_exit, .extended_marker = ERL_DRV_EXTENDED_MARKER,
    .major_version = ERL_DRV_EXTENDED_MAJOR_VERSION, .minor_version = ERL_DRV_EXTENDED_MINOR_VERSION};

DRIVER_INIT(linked_drivers) { return &entry; }
