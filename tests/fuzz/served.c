/* The fuzz target for what a holder of the key can send to `sspfw serve`. The real server runs a whole job,
 * with this file in place of listener.c. Two mock processes host the workers, and leave and join at random.
 *
 * An input is a byte that picks the job, a byte that seeds the order of events, and a list of edits to the
 * processes' messages. The server must not crash, and must end the run once the edits are over. */
#include <sspfw/random.h>
#include <stdlib.h>

#include "core/base/hash.h"
#include "core/base/log.h"
#include "core/base/minmax.h"
#include "core/exec/net/listener.h"
#include "core/exec/serve/serve.h"
#include "core/os/interrupt.h"
#include "tests/fuzz/served_process.h"
#include "tests/fuzz/targets.h"
#include "tests/unit/datasets/harness.h"

#define DENSE                                                                                                \
    "dataset: {plugin: synthetic, rows: 12, features: 2}, optimizer: {plugin: sgd, lr: 0.01, momentum: "     \
    "0.5}, model: {plugin: net, layers: [batch_norm, linear]}, "
#define SPARSE                                                                                               \
    "dataset: {plugin: libsvm, train: served.svm}, optimizer: sgd, model: {plugin: fm, factors: 2}, "
#define STEPS "workers: 3, train: {batch_size: 2, steps: 48}"
#define LINEAR "model: {plugin: linear, inputs: 3, outputs: 1}, optimizer: sgd"

static const char *const configs[] = {
    DENSE "policy: asgd, " STEPS,
    DENSE "policy: {plugin: sync_avg, local_steps: 2}, workers: 3, train: {batch_size: 2, epochs: 8}",
    DENSE "policy: {plugin: losp, local_steps: 2}, " STEPS,
    DENSE "policy: {plugin: diloco, local_steps: 2}, compression: bf16, " STEPS,
    DENSE "policy: {plugin: ssp, staleness: 1}, compression: {type: topk, fraction: 0.5}, " STEPS,
    SPARSE "policy: asgd, " STEPS,
    SPARSE "policy: {plugin: sync_avg, local_steps: 2}, compression: bf16, " STEPS,
    DENSE "policy: {plugin: scaffold, clients: 2, local_steps: 2}, " STEPS,
    DENSE "policy: {plugin: fedbuff, concurrency: 2, buffer: 2, local_steps: 2}, " STEPS,
    "servers: {shared: {" LINEAR ", policy: {plugin: sync_avg, local_steps: 2}}, "
    "chain: {" LINEAR ", policy: model_server}}, train: {steps: 24}, "
    "queues: {tight: {capacity: 3}, lossy: {capacity: 2, when_full: drop_oldest}}, roles: {"
    "sampler: {count: 1, worker: {plugin: puppet, acts: [{type: pull, name: shared}, {type: save}, "
    "{type: put, name: tight, count: 2}]}}, "
    "learner: {count: 2, worker: {plugin: puppet, acts: [{type: learn, name: shared}, "
    "{type: learn_alone, name: chain}, {type: take, name: tight, count: 1, most: 3}, "
    "{type: take, name: lossy, count: 0, most: 2}]}}, "
    "source: {count: 1, worker: {plugin: puppet, acts: [{type: put, name: lossy}]}}}"};

enum {
    JOBS = sizeof configs / sizeof *configs,
    PROCESSES = 2,
    MOST_QUEUED = 64,      /* messages from one process */
    TURNS_PER_LEAVE = 40,  /* on average */
    MOST_TURNS = 20000,    /* many times what a run takes */
    MOST_IDLE_TURNS = 1000 /* in a row */
};

enum operation {
    FLIP_BITS,
    SET_BYTE,
    SET_WORD,
    SET_DOUBLE_WORD,
    ADD_TO_WORD,
    RESIZE,
    SET_KIND,
    SET_NUMBER,
    SET_COUNT,
    REPEAT,
    BREAK_CONNECTION,
    OPERATIONS
};

/* Each member is taken modulo its range. */
struct edit {
    uint8_t victim;  /* the kind of message that it is for, as an index of `victims` */
    uint8_t skipped; /* how many of those pass first, up to 3 */
    uint8_t operation, span;
    uint32_t place; /* in the span, counted from its end */
    uint64_t value;
};

static const enum message_kind victims[] = {MESSAGE_REQUEST, MESSAGE_STATE, MESSAGE_REQUEST,
                                            MESSAGE_STATE,   MESSAGE_HELLO, MESSAGE_READY};

struct mock_peer {
    struct mock_process process; /* first, so that its `send` can cast it */
    uint64_t number;             /* 0 while there is none */
    bool is_broken, is_leaving;
    struct received_message queue[MOST_QUEUED];
    uint64_t sent, delivered;
};

/* What the processes of a job share, for all inputs. */
static struct mock_job {
    struct thread_context context;
    struct session session;
    struct session_request request;
} jobs[JOBS];

static struct listener {
    struct mock_peer peers[PROCESSES];
    struct mock_job *job;
    const uint8_t *edits, *edits_end;
    uint64_t random, limit, admitted, skipped;
    uint64_t turns;  /* since the last edit */
    bool is_altered; /* an edit has been made since all processes were last replaced */
    uint64_t edits_made, expelled;
} network;

static void release_frame(struct frame *frame) {
    free(frame);
}

/* The `send` of a ZeroMQ whose socket is the message that arrives. */
static void add_frame(void *socket, const struct frame *route, const void *bytes, size_t size,
                      void (*release)(void *bytes, void *hint), void *hint) {
    struct frame *frame = malloc(sizeof *frame + size);
    if (!frame || route)
        abort();
    *frame = (struct frame){.bytes = memcpy(frame + 1, bytes, size), .size = size, .release = release_frame};
    release((void *)bytes, hint);
    if (received_add(socket, frame, network.limit))
        abort();
}

static struct received_message transmit(const struct outgoing_message *message) {
    struct received_message received = {0};
    struct send_backlog *backlog = send_backlog_new();
    frames_send(&(struct zeromq){.send = add_frame}, &received, NULL, backlog, message);
    send_backlog_abandon(backlog);
    return received;
}

static void enqueue(struct mock_peer *peer, const struct outgoing_message *message) {
    if (peer->sent - peer->delivered == MOST_QUEUED)
        abort();
    if (!peer->is_broken)
        peer->queue[peer->sent++ % MOST_QUEUED] = transmit(message);
}

/* Most edits of a state are to its parts, which follow a header of JSON. */
static uint64_t editable_bytes(struct span span, enum message_kind kind, const struct edit *edit) {
    uint64_t header = 0;
    if (kind != MESSAGE_STATE || edit->span % 4 == 3 || span.size < sizeof header)
        return span.size;
    memcpy(&header, span.bytes, sizeof header);
    return span.size - sizeof header - min_u64(header, span.size - sizeof header);
}

/* A state's checksum is put right, as any holder of the key could do. */
static void edit_span(struct span *span, enum message_kind kind, const struct edit *edit,
                      struct arena *scratch) {
    static const uint64_t widths[OPERATIONS] = {1, 1, 4, 8, 4};
    const uint64_t width = widths[edit->operation], editable = editable_bytes(*span, kind, edit);
    const uint64_t size = edit->operation == RESIZE ? edit->value % (2 * span->size + 64) : span->size;
    char *bytes = arena_alloc(scratch, size, 1);
    if (span->size > 0)
        memcpy(bytes, span->bytes, min_u64(size, span->size));
    *span = (struct span){bytes, size};
    if (width > 0 && editable >= width) {
        const uint64_t step = kind == MESSAGE_REQUEST ? width : 1; /* only a request's fields are aligned */
        char *at = bytes + size - width - edit->place % ((editable - width) / step + 1) * step;
        uint64_t value = 0;
        memcpy(&value, at, width);
        value = edit->operation == FLIP_BITS     ? value ^ edit->value
                : edit->operation == ADD_TO_WORD ? value + edit->value % 9 - 4
                                                 : edit->value;
        memcpy(at, &value, width);
    }
    if (kind == MESSAGE_STATE && size >= sizeof(uint64_t))
        memcpy(bytes + size - sizeof(uint64_t), &(uint64_t){hash_bytes(bytes, size - sizeof(uint64_t), 0)},
               sizeof(uint64_t));
}

static bool next_edit(enum message_kind kind, struct edit *edit) {
    if ((size_t)(network.edits_end - network.edits) < sizeof *edit)
        return false;
    memcpy(edit, network.edits, sizeof *edit);
    if (kind != victims[edit->victim % (sizeof victims / sizeof *victims)] ||
        network.skipped++ < edit->skipped % 4)
        return false;
    edit->operation %= OPERATIONS;
    network.edits += sizeof *edit;
    network.skipped = network.turns = 0;
    network.is_altered = true;
    network.edits_made++;
    return true;
}

/* Edits that follow each other, and skip nothing, go to the same message. */
static void edit_and_send(struct mock_process *process, const struct outgoing_message *original) {
    struct mock_peer *peer = (struct mock_peer *)process;
    struct arena scratch = {0};
    struct span spans[MAX_SPANS] = {0};
    struct outgoing_message message = *original;
    for (uint64_t i = 0; i < original->count; i++)
        spans[i] = original->spans[i];
    message.spans = spans;
    bool repeats = false;
    for (struct edit edit; next_edit(original->kind, &edit);) {
        if (edit.operation <= RESIZE)
            edit_span(&spans[edit.span % max_u64(1, original->count)], original->kind, &edit, &scratch);
        else if (edit.operation == SET_KIND)
            message.kind = (enum message_kind)(edit.value % 32);
        else if (edit.operation == SET_NUMBER)
            message.number = (uint32_t)edit.value;
        else if (edit.operation == SET_COUNT)
            message.count = edit.value % (MAX_SPANS + 1);
        repeats |= edit.operation == REPEAT;
        peer->is_broken |= edit.operation == BREAK_CONNECTION;
    }
    for (int i = 0; i <= repeats; i++)
        enqueue(peer, &message);
    arena_free(&scratch);
}

static void forget(struct mock_peer *peer) {
    while (peer->delivered < peer->sent)
        received_free(&peer->queue[peer->delivered++ % MOST_QUEUED]);
    mock_process_destroy(&peer->process);
    peer->number = 0;
}

static void admit(struct mock_peer *peer, struct peer_event *event) {
    *peer = (struct mock_peer){.process = {.session = &network.job->session,
                                           .context = &network.job->context,
                                           .send = edit_and_send},
                               .number = ++network.admitted};
    *event = (struct peer_event){.type = PEER_ADMITTED, .peer = peer->number};
}

/* Does one thing of a process's. Returns whether that makes an event. */
static bool take_turn(struct mock_peer *peer, struct peer_event *event, bool *acted) {
    const uint32_t choice = (uint32_t)sspfw_random_below(&network.random, MOST_WORKERS + 1);
    const bool has_message = peer->delivered < peer->sent;
    if (!peer->number) {
        admit(peer, event);
    } else if (has_message && choice == MOST_WORKERS) {
        *event =
            (struct peer_event){PEER_MESSAGE, peer->number, peer->queue[peer->delivered++ % MOST_QUEUED], ""};
    } else if (!has_message && peer->is_broken) {
        *event = (struct peer_event){.type = PEER_GONE, .peer = peer->number, .reason = "it was broken off"};
        forget(peer);
    } else {
        bool has_advanced = false;
        if (choice < MOST_WORKERS && !peer->is_broken &&
            !mock_process_advance(&peer->process, choice, &has_advanced))
            peer->is_broken = true;
        if (has_advanced && !peer->is_leaving && sspfw_random_below(&network.random, TURNS_PER_LEAVE) == 0) {
            enqueue(peer, &(struct outgoing_message){.kind = MESSAGE_LEAVING});
            peer->is_leaving = true;
        }
        *acted |= has_advanced;
        return false;
    }
    return true;
}

/* A process that lies can hold up a run, as can one that is slow. Replacing all of them must set it going. */
static void replace_all(void) {
    if (!network.is_altered)
        abort();
    network.is_altered = false;
    network.turns = 0;
    for (struct mock_peer *peer = network.peers; peer < network.peers + PROCESSES; peer++)
        peer->is_broken = true;
}

bool listener_wait(struct listener *listener, double seconds, struct peer_event *event) {
    (void)seconds;
    for (uint64_t idle_turns = 0;;) {
        bool acted = false;
        if (++listener->turns > MOST_TURNS || ++idle_turns > MOST_IDLE_TURNS) {
            replace_all();
            idle_turns = 0;
        }
        if (take_turn(&listener->peers[sspfw_random_below(&listener->random, PROCESSES)], event, &acted))
            return true;
        idle_turns = acted ? 0 : idle_turns;
    }
}

static struct mock_peer *find_peer(struct listener *listener, uint64_t number) {
    for (struct mock_peer *peer = listener->peers; peer < listener->peers + PROCESSES; peer++)
        if (peer->number == number)
            return peer;
    return NULL;
}

void listener_send(struct listener *listener, uint64_t peer, const struct outgoing_message *message) {
    struct mock_peer *receiver = find_peer(listener, peer);
    struct received_message received = transmit(message);
    if (receiver && message->kind == MESSAGE_END && message->number == STATUS_DONE)
        forget(receiver);
    else if (receiver && !receiver->is_broken && !mock_process_take(&receiver->process, &received))
        receiver->is_broken = true;
    received_free(&received);
}

void listener_drop(struct listener *listener, uint64_t peer) {
    struct mock_peer *dropped = find_peer(listener, peer);
    listener->expelled += dropped != NULL;
    if (dropped)
        forget(dropped);
}

struct listener *listener_open(struct run_folder *folder, const struct listener_options *options,
                               struct error *error) {
    (void)folder, (void)error;
    network.limit = options->max_message_bytes;
    return &network;
}

const struct address *listener_address(const struct listener *listener) {
    static const struct address address = {"nowhere", 1};
    (void)listener;
    return &address;
}

void listener_close(struct listener *listener, double seconds) {
    (void)seconds;
    for (size_t i = 0; listener && i < PROCESSES; i++)
        forget(&listener->peers[i]);
}

static bool skip_report(const char *folder, const char *path, struct error *error) {
    (void)folder, (void)path, (void)error;
    return true;
}

static void create_jobs(void) {
    static struct arena arena;
    log_mute();
    scratch_text("served.svm",
                 "1 1:1 9:1\n0 2:1\n1 3:1 4:2\n0 5:1 9:2\n1 6:1\n0 1:2 7:1\n1 8:1\n0 2:1 3:1\n");
    for (struct mock_job *job = jobs; job < jobs + JOBS; job++) {
        const char *name = arena_printf(&arena, "served%d.yaml", (int)(job - jobs));
        scratch_text(name, arena_printf(&arena, "{%s}", configs[job - jobs]));
        job->request = (struct session_request){.config_path = arena_strdup(&arena, scratch_path(name)),
                                                .out = arena_strdup(&arena, scratch_path("served")),
                                                .force = true,
                                                .write_report = skip_report};
        job->session.request = &job->request;
        struct error error = {0};
        if (!session_create_job(&job->session, 0, 0, NULL, &error) ||
            !session_fingerprint(&job->session, &error) ||
            !thread_context_create(&job->context, &job->session.job, 1, &error))
            exit(log_error(&error));
    }
}

/* The input is accepted if the run completes, and the server has expelled no process. */
bool fuzz_served(const uint8_t *bytes, size_t size) {
    if (!jobs->session.request)
        create_jobs();
    if (size < 2)
        return false;
    network = (struct listener){
        .job = &jobs[bytes[0] % JOBS], .random = bytes[1], .edits = bytes + 2, .edits_end = bytes + size};
    struct error error = {0};
    const int status = train_as_server(&network.job->request, NULL, NULL, &error);
    if (interrupt_signal()) /* the server has caught it */
        exit(status);
    const bool accepted = status == STATUS_DONE && network.expelled == 0;
    if (!accepted && network.edits_made == 0)
        abort();
    return accepted;
}
