/* Rounds of all workers that are online, and one chosen mistake. */
#include <sspfw/policy.h>

#include <stdbool.h>
#include <string.h>

static const sspfw_option options[] = {{"flaw", SSPFW_TEXT, .fallback = "none", .help = "the mistake"}, {0}};

static bool has_flaw(const void *self, const char *flaw) {
    return strcmp(*(const char *const *)self, flaw) == 0;
}

static int32_t create(void *self, const sspfw_host *host, sspfw_server *server) {
    (void)server;
    *(const char **)self = sspfw_text(host, "flaw");
    return SSPFW_OK;
}

static void choose(void *self, sspfw_server *server) {
    if (server->busy + server->waiting > 0)
        return;
    for (uint32_t worker = 0; worker < server->workers; worker++)
        server->start(server, has_flaw(self, "starts_twice") ? 0 : worker, 2);
    if (has_flaw(self, "timer_ignores_busy"))
        server->set_timer(server, server->time + 1);
}

static void end_round(void *self, sspfw_server *server) {
    (void)self;
    for (const uint32_t *worker = server->active(server); *worker != SSPFW_NOBODY; worker++) {
        if (server->peer(server, *worker)->push)
            server->optimize(server, server->peer(server, *worker)->push->vector, 1);
        server->dismiss(server, *worker);
    }
}

static void turn(void *self, sspfw_server *server, uint32_t worker) {
    (void)worker;
    if (has_flaw(self, "counts_pushes") ? server->waiting == server->workers : server->busy == 0)
        end_round(self, server);
}

static const sspfw_policy table = {.help = "chosen rounds with one chosen mistake",
                                   .options = options,
                                   .size = sizeof(const char *),
                                   .create = create,
                                   .choose = choose,
                                   .push = sspfw_accept,
                                   .turn = turn,
                                   .timer = end_round};
SSPFW_POLICY(table);
