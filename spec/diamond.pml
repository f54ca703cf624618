/* The classic process network, with keys and no masses. Made by procnet check --emit promela.
 *
 *     spin -a model.pml && cc -O2 -DSAFETY -o pan pan.c && ./pan -m100000
 *
 * The assertions check that every message is generated and that each is delivered once. SPIN
 * itself checks that every run ends in a valid state. */

#define KEYS 16
#define END KEYS /* It closes a channel. Sends are sorted, so it stays behind every key. */
#define AGREE(one, other, shared) (((one) & (shared)) == ((other) & (shared)))

typedef Arc { bit delivered[KEYS]; byte generated; byte received; bit closed }
Arc arc[5];

inline send(number, channel, message) {
  arc[number].generated++;
  channel!!message
}

inline receive(number, message) {
  assert(!arc[number].closed && !arc[number].delivered[message]);
  arc[number].delivered[message] = 1;
  arc[number].received++
}

inline audit(number, channel, expected) {
  assert(arc[number].generated == expected);
  assert(arc[number].received == expected && len(channel) == 0)
}

chan channel0 = [3] of { byte }; /* A to B */
chan channel1 = [3] of { byte }; /* A to C */
chan channel2 = [5] of { byte }; /* B to D */
chan channel3 = [5] of { byte }; /* C to D */
chan channel4 = [17] of { byte }; /* D to sink */
byte completed;

inline emit0(joined) { /* A */
  send(0, channel0, (joined | 0));
  send(1, channel1, (joined | 0));
  send(0, channel0, (joined | 1));
  send(1, channel1, (joined | 1));
}

proctype node0() {
  emit0(0);
  channel0!!END;
  channel1!!END;
}

inline emit1(joined) { /* B */
  send(2, channel2, (joined | 0));
  send(2, channel2, (joined | 2));
}

proctype node1() {
  byte key0;
  do
  :: atomic { channel0?key0 ->
       if
       :: key0 == END -> arc[0].closed = 1
       :: else ->
          receive(0, key0);
          emit1((key0))
       fi;
       key0 = 0
     }
  :: arc[0].closed -> break
  od;
  channel2!!END;
}

inline emit2(joined) { /* C */
  send(3, channel3, (joined | 0));
  send(3, channel3, (joined | 4));
}

proctype node2() {
  byte key1;
  do
  :: atomic { channel1?key1 ->
       if
       :: key1 == END -> arc[1].closed = 1
       :: else ->
          receive(1, key1);
          emit2((key1))
       fi;
       key1 = 0
     }
  :: arc[1].closed -> break
  od;
  channel3!!END;
}

inline emit3(joined) { /* D */
  send(4, channel4, (joined | 0));
  send(4, channel4, (joined | 8));
}

proctype node3() {
  byte key2, key3;
  do
  :: atomic { channel2?key2 ->
       if
       :: key2 == END -> arc[2].closed = 1
       :: else ->
          receive(2, key2);
          for (key3 : 0 .. 5) {
            if
            :: arc[3].delivered[key3] && AGREE(key2, key3, 1) ->
               assert(AGREE(key2 | key3, key2, 3));
               assert(AGREE(key2 | key3, key3, 5));
               emit3((key2 | key3))
            :: else
            fi
          }
       fi;
       key2 = 0; key3 = 0
     }
  :: atomic { channel3?key3 ->
       if
       :: key3 == END -> arc[3].closed = 1
       :: else ->
          receive(3, key3);
          for (key2 : 0 .. 3) {
            if
            :: arc[2].delivered[key2] && AGREE(key3, key2, 1) ->
               assert(AGREE(key3 | key2, key2, 3));
               assert(AGREE(key3 | key2, key3, 5));
               emit3((key3 | key2))
            :: else
            fi
          }
       fi;
       key2 = 0; key3 = 0
     }
  :: arc[2].closed && arc[3].closed -> break
  od;
  channel4!!END;
}

inline emit4(joined) { /* sink */
  completed++;
}

proctype node4() {
  byte key4;
  do
  :: atomic { channel4?key4 ->
       if
       :: key4 == END -> arc[4].closed = 1
       :: else ->
          receive(4, key4);
          emit4((key4))
       fi;
       key4 = 0
     }
  :: arc[4].closed -> break
  od;
}

init {
  atomic {
    run node0();
    run node1();
    run node2();
    run node3();
    run node4();
  }
  _nr_pr == 1;
  audit(0, channel0, 2);
  audit(1, channel1, 2);
  audit(2, channel2, 4);
  audit(3, channel3, 4);
  audit(4, channel4, 16);
  assert(completed == 16)
}
