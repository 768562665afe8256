/* The library of nif_calls.erl, which compiles it with MODULE defined. */

#include <erl_nif.h>
#include <errno.h>
#include <math.h>
#include <sys/mman.h>
#include <unistd.h>

#define NIF(name) static ERL_NIF_TERM name(ErlNifEnv *env, int argc, const ERL_NIF_TERM argv[])
#define ATOM(name) enif_make_atom(env, name)
#define NEED(condition) if (!(condition)) return enif_make_badarg(env)

typedef struct { ErlNifPid tester; int version; ErlNifResourceType *box; } Private;
typedef struct { ErlNifPid tester; int pipe[2]; ErlNifMonitor monitor; char text[100]; } Box;

static Private *private(ErlNifEnv *env) { return enif_priv_data(env); }

static void tell(ErlNifEnv *env, ErlNifPid *tester, const char *event) {
    ErlNifEnv *own = enif_alloc_env();
    enif_send(env, tester, own, enif_make_tuple2(own, enif_make_atom(own, "event"), enif_make_atom(own, event)));
    enif_free_env(own);
}

static void destroy(ErlNifEnv *env, void *box) { tell(env, &((Box *)box)->tester, "destroyed"); }

static void stop(ErlNifEnv *env, void *object, ErlNifEvent fd, int is_direct) {
    Box *box = object;
    close(box->pipe[0]);
    close(box->pipe[1]);
    tell(env, &box->tester, "stopped");
}

static void down(ErlNifEnv *env, void *object, ErlNifPid *pid, ErlNifMonitor *monitor) {
    Box *box = object;
    tell(env, &box->tester, enif_compare_monitors(monitor, &box->monitor) ? "other_down" : "down");
}

static void dynamic(ErlNifEnv *env, void *box, void *result) { *(int *)result = ((Box *)box)->text[0]; }

static int load(ErlNifEnv *env, void **data, ERL_NIF_TERM info) {
    ErlNifResourceTypeInit init = {destroy, stop, down, 4, dynamic};
    ErlNifPid tester;
    if (!enif_get_local_pid(env, info, &tester)) return 7;
    Private *own = *data = enif_alloc(sizeof(Private));
    *own = (Private){tester, 1, enif_init_resource_type(env, "box", &init, ERL_NIF_RT_CREATE | ERL_NIF_RT_TAKEOVER, NULL)};
    return 0;
}

static int upgrade(ErlNifEnv *env, void **data, void **old, ERL_NIF_TERM info) {
    int error = load(env, data, info);
    if (!error) ((Private *)*data)->version += ((Private *)*old)->version;
    return error;
}

static void unload(ErlNifEnv *env, void *data) {
    tell(NULL, &((Private *)data)->tester, ((Private *)data)->version == 1 ? "unloaded_first" : "unloaded_second");
    enif_free(data);
}

NIF(version) { return enif_make_int(env, private(env)->version); }

/* Takes a term apart and builds it again. As in many libraries, zero means that there is no term. */
static ERL_NIF_TERM rebuilt(ErlNifEnv *env, ERL_NIF_TERM term) {
    ERL_NIF_TERM head, tail, result = 0, elements[64];
    const ERL_NIF_TERM *array;
    ErlNifMapIterator iterator;
    ErlNifBinary binary;
    char name[64];
    long integer;
    unsigned long natural;
    double real;
    int arity;
    if (!term) return ATOM("no_term");
    if (enif_get_long(env, term, &integer)) result = enif_make_long(env, integer);
    else if (enif_get_ulong(env, term, &natural)) result = enif_make_ulong(env, natural);
    else if (enif_get_double(env, term, &real)) result = enif_make_double(env, real);
    else if (enif_get_atom(env, term, name, sizeof name, ERL_NIF_UTF8)) enif_make_new_atom(env, name, &result, ERL_NIF_UTF8);
    else if (enif_get_list_cell(env, term, &head, &tail)) result = enif_make_list_cell(env, rebuilt(env, head), rebuilt(env, tail));
    else if (enif_inspect_binary(env, term, &binary)) memcpy(enif_make_new_binary(env, binary.size, &result), binary.data, binary.size);
    else if (enif_get_tuple(env, term, &arity, &array)) {
        for (int at = 0; at < arity; at++) elements[at] = rebuilt(env, array[at]);
        result = enif_make_tuple_from_array(env, elements, arity);
    } else if (enif_map_iterator_create(env, term, &iterator, ERL_NIF_MAP_ITERATOR_LAST)) {
        for (result = enif_make_new_map(env); enif_map_iterator_get_pair(env, &iterator, &head, &tail); enif_map_iterator_prev(env, &iterator))
            enif_make_map_put(env, result, rebuilt(env, head), rebuilt(env, tail), &result);
        enif_map_iterator_destroy(env, &iterator);
    } else result = enif_make_copy(env, term);
    return result ? result : ATOM("no_result");
}

NIF(rebuild) { return enif_make_tuple2(env, enif_make_int(env, enif_term_type(env, argv[0])), rebuilt(env, argv[0])); }

NIF(many) { return enif_make_list_from_array(env, argv, argc); }

NIF(string) {
    char buffer[8] = "";
    int encoding;
    NEED(enif_get_int(env, argv[1], &encoding));
    int written = enif_get_string(env, argv[0], buffer, sizeof buffer, encoding);
    return enif_make_list2(env, enif_make_int(env, written), enif_make_string(env, buffer, ERL_NIF_LATIN1));
}

NIF(format) {
    char buffer[40];
    int length = enif_snprintf(buffer, sizeof buffer, "%-4d|%5.2f|%lx|%s|%%|%T", 12, 3.14159, 1L << 40, "text", argv[0]);
    return enif_make_tuple2(env, enif_make_int(env, length < 40 ? length : 40), enif_make_string(env, buffer, ERL_NIF_LATIN1));
}

NIF(grow) {
    ErlNifBinary binary;
    unsigned size;
    NEED(enif_inspect_iolist_as_binary(env, argv[0], &binary) && enif_get_uint(env, argv[1], &size));
    size_t before = binary.size;
    NEED(enif_realloc_binary(&binary, size + 100) && enif_realloc_binary(&binary, size));
    if (size > before) memset(binary.data + before, '.', size - before);
    ERL_NIF_TERM whole = enif_make_binary(env, &binary);
    return enif_make_tuple2(env, whole, enif_make_sub_binary(env, whole, 1, size - 1));
}

NIF(queue) {
    ErlNifIOQueue *queue = enif_ioq_create(ERL_NIF_IOQ_NORMAL);
    ErlNifIOVec *vector = NULL;
    ERL_NIF_TERM tail, head, chunks = enif_make_list(env, 0);
    size_t size;
    NEED(enif_inspect_iovec(NULL, 3, argv[0], &tail, &vector) && enif_ioq_enqv(queue, vector, 2));
    enif_free_iovec(vector);
    for (enif_ioq_deq(queue, 1, NULL); enif_ioq_peek_head(env, queue, &size, &head); enif_ioq_deq(queue, size, NULL))
        chunks = enif_make_list_cell(env, head, chunks);
    enif_ioq_destroy(queue);
    return enif_make_tuple2(env, chunks, tail);
}

NIF(fail) { return enif_is_atom(env, argv[0]) ? enif_make_double(env, NAN) : enif_raise_exception(env, argv[0]); }

/* Counts down through each kind of thread, and lists them. */
NIF(hop) {
    int left;
    NEED(enif_get_int(env, argv[0], &left) && left != 10);
    ERL_NIF_TERM next[] = {enif_make_int(env, left - 1), enif_make_list_cell(env, enif_make_int(env, enif_thread_type()), argv[1])};
    return left ? enif_schedule_nif(env, "hop_on", left % 3, hop, 2, next) : next[1];
}

NIF(slices) {
    int count = 1;
    while (!enif_consume_timeslice(env, 10)) count++;
    return enif_make_int(env, count);
}

NIF(new_box) {
    Box *box = enif_alloc_resource(private(env)->box, sizeof(Box));
    enif_self(env, &box->tester);
    memset(box->text, 'x', sizeof box->text);
    ERL_NIF_TERM term = enif_make_resource(env, box);
    enif_release_resource(box);
    return term;
}

#define BOX Box *box; NEED(enif_get_resource(env, argv[0], private(env)->box, (void **)&box))

NIF(text) {
    BOX;
    return enif_make_resource_binary(env, box, box->text, sizeof box->text);
}

/* A binary that ends where readable memory does. */
NIF(page_end) {
    BOX;
    size_t page = sysconf(_SC_PAGESIZE);
    char *pages = mmap(NULL, 2 * page, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    NEED(mprotect(pages + page, page, PROT_NONE) == 0);
    return enif_make_resource_binary(env, box, pages + page - 99, 99);
}

NIF(call_box) {
    int result = 0, error = enif_dynamic_resource_call(env, argv[1], ATOM("box"), argv[0], &result);
    return enif_make_int(env, error ? -1 : result);
}

NIF(watch) {
    BOX;
    ErlNifPid pid;
    NEED(enif_get_local_pid(env, argv[1], &pid));
    return enif_make_int(env, enif_monitor_process(env, box, &pid, &box->monitor) != 0);
}

NIF(unwatch) {
    BOX;
    return enif_make_int(env, enif_demonitor_process(env, box, &box->monitor) != 0);
}

NIF(open_pipe) {
    BOX;
    NEED(pipe(box->pipe) == 0);
    return enif_make_int(env, enif_select(env, box->pipe[0], ERL_NIF_SELECT_READ, box, NULL, ATOM("undefined")));
}

NIF(close_pipe) {
    BOX;
    return enif_select(env, box->pipe[0], ERL_NIF_SELECT_STOP, box, NULL, ATOM("undefined")) < 0 ? ATOM("error") : ATOM("ok");
}

typedef struct { Box *box; ErlNifMutex *mutex; ErlNifCond *changed; int is_done; } Job;

static void *work(void *argument) {
    Job *job = argument;
    tell(NULL, &job->box->tester, enif_thread_name(enif_thread_self()));
    enif_mutex_lock(job->mutex);
    job->is_done = write(job->box->pipe[1], "!", 1);
    enif_cond_signal(job->changed);
    enif_mutex_unlock(job->mutex);
    enif_thread_exit((void *)(42L + enif_thread_type()));
    return NULL;
}

NIF(write_in_thread) {
    BOX;
    Job job = {box, enif_mutex_create("job"), enif_cond_create("changed"), 0};
    ErlNifTid thread;
    void *result;
    enif_mutex_lock(job.mutex);
    NEED(enif_thread_create("worker", &thread, work, &job, NULL) == 0);
    while (!job.is_done) enif_cond_wait(job.changed, job.mutex);
    enif_mutex_unlock(job.mutex);
    NEED(enif_thread_join(thread, &result) == 0);
    enif_cond_destroy(job.changed);
    enif_mutex_destroy(job.mutex);
    return enif_make_long(env, (long)result);
}

NIF(until_killed) {
    tell(env, &private(env)->tester, "blocking");
    while (enif_is_current_process_alive(env)) usleep(1000);
    return argv[0];
}

static ErlNifFunc functions[] = {
    {"version", 0, version}, {"rebuild", 1, rebuild}, {"rebuild_dirty", 1, rebuild, ERL_NIF_DIRTY_JOB_CPU_BOUND},
    {"many", 12, many}, {"string", 2, string}, {"format", 1, format}, {"grow", 2, grow}, {"queue", 1, queue},
    {"fail", 1, fail}, {"hop", 2, hop}, {"slices", 0, slices}, {"new_box", 0, new_box}, {"text", 1, text},
    {"page_end", 1, page_end}, {"call_box", 2, call_box}, {"watch", 2, watch}, {"unwatch", 1, unwatch},
    {"open_pipe", 1, open_pipe}, {"close_pipe", 1, close_pipe},
    {"write_in_thread", 1, write_in_thread, ERL_NIF_DIRTY_JOB_IO_BOUND},
    {"until_killed", 1, until_killed, ERL_NIF_DIRTY_JOB_IO_BOUND},
};

#define INIT(module) ERL_NIF_INIT(module, functions, load, NULL, upgrade, unload)
INIT(MODULE)
