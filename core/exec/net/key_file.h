/* The two files of keys, and the addresses in them. No error message quotes a file's contents. */
#pragma once

#include "core/base/files.h"
#include "core/exec/net/zeromq.h"

struct address {
    char host[256]; /* a name, an IPv4 address, or an IPv6 address in brackets */
    uint16_t port;
};

/* Reads HOST:PORT. The port may be 0. */
bool address_parse(struct address *address, const char *text);

static inline bool address_is_ipv6(const struct address *address) {
    return address->host[0] == '[';
}

/* Replaces a host's name by its IPv4 address. Returns what is wrong, or NULL. */
const char *address_resolve(struct address *address);

enum key_file_kind {
    KEYS_TO_JOIN, /* the address to connect to, and the server's public key */
    KEYS_TO_SERVE /* the address to listen on, and the server's secret key */
};

struct key_file {
    struct address address;
    uint8_t server_key[KEY_BYTES];
    uint8_t process_key[KEY_BYTES]; /* the secret key that all processes share */
};

/* Writes `count` bytes as twice as many digits, and a NUL. */
void hex_encode(char *text, const uint8_t *bytes, size_t count);

/* Returns what is wrong, or NULL. */
const char *key_file_decode(struct key_file *keys, enum key_file_kind kind, const char *bytes, size_t size);

/* Leaves `keys` as they were if it fails. */
bool key_file_read(struct key_file *keys, enum key_file_kind kind, struct file_location location,
                   struct error *error);

/* Replaces the file atomically, with mode 600. */
bool key_file_write(const struct key_file *keys, enum key_file_kind kind, struct file_location location,
                    struct error *error);
