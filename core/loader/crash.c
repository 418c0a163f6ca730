/* The handler of fatal signals. It finds the innermost call that lies in a plugin's code. What it runs uses
 * no heap, no stdio and no lock. */
#include "core/loader/crash.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SANITIZED
#elif defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define SANITIZED
#endif
#endif

enum {
    MAX_FRAMES = 128,
    MAX_NAME = 256
};

/* As the libraries stay loaded, these are never freed. */
struct suspect {
    uintptr_t base, first, end;
    const char *kind;
    char *name, *path;
    struct suspect *next;
};

static _Atomic(struct suspect *) suspects;

static const struct {
    int number;
    const char *name;
} fatal[] = {{SIGSEGV, "SIGSEGV (a bad address, or a stack overflow)"},
             {SIGBUS, "SIGBUS (a bad address)"},
             {SIGFPE, "SIGFPE (an integer division by zero, or the like)"},
             {SIGILL, "SIGILL (an instruction that this processor lacks, or a trap)"},
             {SIGABRT, "SIGABRT (abort, or a failed assertion)"}};

static const struct suspect *owner_of(uintptr_t address) {
    const struct suspect *each = atomic_load(&suspects);
    while (each && (address < each->first || address >= each->end))
        each = each->next;
    return each;
}

static int measure(struct dl_phdr_info *library, size_t size, void *context) {
    (void)size;
    struct suspect *added = context;
    if (library->dlpi_addr != added->base)
        return 0;
    for (const ElfW(Phdr) *part = library->dlpi_phdr; part < library->dlpi_phdr + library->dlpi_phnum; part++)
        if (part->p_type == PT_LOAD && part->p_flags & PF_X) {
            added->first = added->first ? added->first : added->base + part->p_vaddr;
            added->end = added->base + part->p_vaddr + part->p_memsz;
        }
    return 1;
}

void crash_note_plugin(const struct plugin *opened) {
    struct link_map *map = NULL;
    if (dlinfo(opened->library, RTLD_DI_LINKMAP, (void *)&map) != 0)
        return;
    struct suspect found = {.base = map->l_addr, .kind = plugin_kind_name(opened->kind), .next = suspects};
    dl_iterate_phdr(measure, &found);
    if (owner_of(found.first))
        return;
    void *frame = NULL;
    backtrace(&frame, 1); /* its first call loads the unwinder, which a handler must not do */
    struct suspect *added = malloc(sizeof *added);
    found.name = strdup(opened->name);
    found.path = strdup(opened->path);
    if (!added || !found.name || !found.path)
        memory_exhausted();
    *added = found;
    atomic_store(&suspects, added);
}

/* ---- In the handler ---- */

static bool read_at(int file, void *to, size_t size, uint64_t offset) {
    return pread(file, to, size, (off_t)offset) == (ssize_t)size;
}

/* From the file's own table of symbols, which unlike the dynamic one has static functions. */
static bool find_function(int file, uintptr_t offset, char name[static MAX_NAME]) {
    Elf64_Ehdr header;
    Elf64_Shdr table = {0}, names;
    Elf64_Sym symbol;
    if (!read_at(file, &header, sizeof header, 0))
        return false;
    for (size_t i = 0; i < header.e_shnum && table.sh_type != SHT_SYMTAB; i++)
        if (!read_at(file, &table, sizeof table, header.e_shoff + i * sizeof table))
            return false;
    if (table.sh_type != SHT_SYMTAB ||
        !read_at(file, &names, sizeof names, header.e_shoff + table.sh_link * sizeof names))
        return false;
    for (size_t at = 0; at < table.sh_size && read_at(file, &symbol, sizeof symbol, table.sh_offset + at);
         at += sizeof symbol)
        if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && offset - symbol.st_value < symbol.st_size)
            return pread(file, name, MAX_NAME - 1, (off_t)(names.sh_offset + symbol.st_name)) > 0;
    return false;
}

static const char *hexadecimal(uintptr_t number, char digits[static 2 * sizeof number + 1]) {
    char *first = digits + 2 * sizeof number;
    *first = '\0';
    do
        *--first = "0123456789abcdef"[number % 16];
    while (number /= 16);
    return first;
}

/* In one write, so that the lines of several ranks do not mix. */
static void accuse(const struct suspect *culprit, uintptr_t address, const char *signal_name) {
    static char line[3 * PATH_MAX], function[MAX_NAME];
    char digits[2 * sizeof address + 1];
    const int file = open(culprit->path, O_RDONLY | O_CLOEXEC);
    const bool named = file >= 0 && find_function(file, address - culprit->base, function);
    const char *const words[] = {"error: ",
                                 culprit->kind,
                                 " `",
                                 culprit->name,
                                 "` crashed",
                                 named ? " in `" : "",
                                 function,
                                 named ? "`" : "",
                                 " with ",
                                 signal_name,
                                 "; for the line, run: addr2line -e ",
                                 culprit->path,
                                 " 0x",
                                 hexadecimal(address - culprit->base, digits)};
    size_t length = 0;
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        for (const char *letter = words[i]; *letter && length < sizeof line - 1; letter++)
            line[length++] = *letter;
    line[length++] = '\n';
    const ssize_t written = write(STDERR_FILENO, line, length);
    (void)written;
}

/* The instruction that faulted or, after a call through a bad pointer, that call. The unwinder cannot start
 * from such a pointer. */
static uintptr_t place_of_fault(const siginfo_t *cause, const ucontext_t *state) {
#if defined(__x86_64__)
    const uintptr_t counter = (uintptr_t)state->uc_mcontext.gregs[REG_RIP];
    const uintptr_t *stack = NULL;
    memcpy((void *)&stack, &state->uc_mcontext.gregs[REG_RSP], sizeof stack);
    return cause->si_signo == SIGSEGV && counter == (uintptr_t)cause->si_addr ? *stack - 1 : counter;
#elif defined(__aarch64__)
    const uintptr_t counter = state->uc_mcontext.pc;
    return cause->si_signo == SIGSEGV && counter == (uintptr_t)cause->si_addr
               ? state->uc_mcontext.regs[30] - 1
               : counter;
#else
    (void)cause, (void)state;
    return 0;
#endif
}

static void investigate(const siginfo_t *cause, const ucontext_t *state) {
    static void *frames[MAX_FRAMES];
    uintptr_t address = place_of_fault(cause, state);
    const int depth = owner_of(address) ? 0 : backtrace(frames, MAX_FRAMES);
    for (int i = 0; i < depth && !owner_of(address); i++)
        address = (uintptr_t)frames[i] - 1; /* a frame has the address after its call */
    const struct suspect *culprit = owner_of(address);
    for (size_t i = 0; culprit && i < sizeof fatal / sizeof *fatal; i++)
        if (fatal[i].number == cause->si_signo)
            accuse(culprit, address, fatal[i].name);
}

static void handle(int number, siginfo_t *cause, void *state) {
    static atomic_flag taken = ATOMIC_FLAG_INIT;
    while (atomic_flag_test_and_set(&taken))
        pause(); /* another thread has crashed too, and is about to end the process */
    const bool from_outside = cause->si_code <= 0 && cause->si_pid != getpid();
    if (!from_outside && atomic_load(&suspects))
        investigate(cause, state);
    signal(number, SIG_DFL);
    raise(number);
}

static bool is_sanitized(void) {
#ifdef SANITIZED
    return true;
#else
    return false;
#endif
}

void crash_watch_thread(struct crash_stack *room) {
    stack_t present;
    if (!is_sanitized() && sigaltstack(NULL, &present) == 0 && present.ss_flags & SS_DISABLE)
        sigaltstack(&(stack_t){.ss_sp = room->bytes, .ss_size = sizeof room->bytes}, NULL);
}

void crash_watch(void) {
    static struct crash_stack room;
    crash_watch_thread(&room);
    struct sigaction action = {.sa_sigaction = handle, .sa_flags = SA_SIGINFO | SA_ONSTACK}, present;
    sigfillset(&action.sa_mask);
    for (size_t i = 0; !is_sanitized() && i < sizeof fatal / sizeof *fatal; i++)
        if (sigaction(fatal[i].number, NULL, &present) == 0 && present.sa_handler == SIG_DFL)
            sigaction(fatal[i].number, &action, NULL);
}
