/* Messages as bytes, for when a worker and the server share no memory. */
#ifndef CORE_ENGINE_WIRE_H
#define CORE_ENGINE_WIRE_H

#include "core/engine/message.h"

uint64_t request_bytes(const request *asked, const layout *plan);
void request_encode(const request *asked, const layout *plan, void *bytes);

/* The request then points into `bytes`, which must be aligned to 8. False if they are no whole request. */
bool request_decode(request *asked, const layout *plan, const void *bytes, uint64_t size);

/* An answer has as many weights as its request wanted. */
uint64_t answer_bytes(const answer *given, const request *asked, const layout *plan);
void answer_encode(const answer *given, const request *asked, const layout *plan, void *bytes);
bool answer_decode(answer *given, const request *asked, const layout *plan, const void *bytes, uint64_t size);

#endif
