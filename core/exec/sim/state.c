/* The steps and the messages in flight, in a checkpoint. */
#include "core/exec/sim/simulator.h"

static void archive_fifo(struct fifo *fifo, struct archive *part) {
    ARCHIVE(part, fifo->first);
    ARCHIVE(part, fifo->count);
    archive_bytes(part, fifo->entries, fifo->capacity * sizeof(struct timed_entry));
}

static void archive_channel(struct channel *channel, struct archive *part) {
    ARCHIVE(part, channel->free_at);
    ARCHIVE(part, channel->through_at);
    archive_fifo(&channel->messages, part);
}

static void archive_event_queue(struct event_queue *queue, struct archive *part) {
    ARCHIVE(part, queue->count);
    ARCHIVE(part, queue->added);
    ARCHIVE(part, queue->heap_count);
    ARCHIVE(part, queue->latest);
    archive_fifo(&queue->rising, part);
    archive_bytes(part, queue->heap, queue->rising.capacity * sizeof(struct timed_entry));
}

/* This part needs checkpoint format 2, so it is left out unless something in it matters. */
static void archive_links(struct simulator *sim, struct checkpoint *checkpoint) {
    const uint32_t workers = sim->run->job->settings.workers;
    if (!checkpoint->loading && !sim->conditions && sim->transfers.count == 0 && !sim->offline_at &&
        sim->server_free_at <= sim->inbound.through_at)
        return;
    struct archive *part = checkpoint_part(checkpoint, "sim.links");
    if (checkpoint->loading && part->size == 0)
        return;
    checkpoint->needs_format_2 = true;
    ARCHIVE(part, sim->server_free_at);
    ARCHIVE(part, sim->wake_at);
    archive_event_queue(&sim->transfers, part);
    archive_bytes(part, sim->is_downloading, workers * sizeof *sim->is_downloading);
    if (sim->offline_at)
        archive_bytes(part, sim->offline_at, workers * sizeof *sim->offline_at);
}

void simulator_archive(void *context, struct checkpoint *checkpoint) {
    struct simulator *sim = context;
    struct archive *part = checkpoint_part(checkpoint, "sim");
    archive_channel(&sim->inbound, part);
    archive_channel(&sim->outbound, part);
    archive_event_queue(&sim->stepping, part);
    for (uint32_t index = 0; index < sim->run->job->settings.workers; index++)
        ARCHIVE(part, sim->run->workers[index].blocked);
    archive_links(sim, checkpoint);
}
