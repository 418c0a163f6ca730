/* Ctrl-C and SIGTERM. */
#ifndef CORE_EXEC_INTERRUPT_H
#define CORE_EXEC_INTERRUPT_H

/* From now on the first such signal is only noted. Another, a second or more later, ends the process. */
void interrupt_catch(void);

/* The signal that came, or 0. */
int interrupt_signal(void);

#endif
