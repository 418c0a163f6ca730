# Builds the two plugins, and makes up the ratings. For other headers: make SSPFW_CFLAGS=-I/some/include
SSPFW_CFLAGS ?= $(shell pkg-config --cflags sspfw 2>/dev/null) -I../../include
CFLAGS ?= -O3 -g -Wall -Wextra

PRODUCTS = factorization.so backup_workers.so ratings.csv unrated.csv

all: $(PRODUCTS)

%.so: %.c
	$(CC) $(SSPFW_CFLAGS) $(CPPFLAGS) $(CFLAGS) -shared -fPIC $(LDFLAGS) -o $@ $< $(LDLIBS) -lm

ratings.csv unrated.csv: ratings.awk
	LC_ALL=C awk -v file=$@ -f $< >$@

clean:
	rm -f $(PRODUCTS)

.PHONY: all clean
.DELETE_ON_ERROR:
