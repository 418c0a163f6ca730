/* Encoding each message, and decoding it into other memory. */
#include "core/exec/courier.h"

#include "core/engine/wire.h"

#include <string.h>

bool courier_send(courier *carrier, arena *memory, const worker *sender, failure *error) {
    const layout *plan = sender->work->plan;
    const uint64_t size = request_bytes(&sender->asked, plan);
    carrier->request_bytes = arena_grow(memory, carrier->request_bytes, &carrier->request_capacity, size, 1);
    request_encode(&sender->asked, plan, carrier->request_bytes);
    if (!request_decode(&carrier->asked, plan, carrier->request_bytes, size))
        return fail(error, "worker %u sent a request that does not decode", sender->face.worker);
    parameters *room = &carrier->reply.values;
    const uint64_t wanted = carrier->asked.wanted ? carrier->asked.wanted_count : plan->weights;
    room->weights = arena_grow(memory, room->weights, &carrier->weight_capacity, wanted, sizeof(float));
    room->buffers =
        arena_grow(memory, room->buffers, &carrier->buffer_capacity, plan->buffers, sizeof(float));
    return true;
}

bool courier_return(courier *carrier, arena *memory, worker *sender, failure *error) {
    const layout *plan = sender->work->plan;
    const uint64_t size = answer_bytes(&carrier->reply, &carrier->asked, plan);
    carrier->answer_bytes = arena_grow(memory, carrier->answer_bytes, &carrier->answer_capacity, size, 1);
    answer_encode(&carrier->reply, &carrier->asked, plan, carrier->answer_bytes);
    const int not_a_number = 0xff;
    memset(carrier->request_bytes, not_a_number, carrier->request_capacity);
    return answer_decode(&sender->reply, &sender->asked, plan, carrier->answer_bytes, size) ||
           fail(error, "worker %u got an answer that does not decode", sender->face.worker);
}
