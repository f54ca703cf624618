trouble network "kiln"
service { cost: 3; }
node Clay { name: "Clay; raw"; type : discrete [ 3 ] = { "red", "white", "grey" }; }
node Heat { type: discrete[2] = { "low", "high" }; position: (1, 2); }
node Pot { type: discrete[2] = { "whole", "cracked" }; }
probability ( Clay ) { 0.5, 0.3, 0.2; }
probability ( Heat ) { 0.6, 0.4; }
probability ( Pot | Clay, Heat ) {
  (0, 0) : 0.9, 0.1;
  (1, 0) : 0.8, 0.2;
  (2, 0) : 0.6, 0.4;
  (0, 1) : 0.7, 0.3;
  (1, 1) : 0.4, 0.6;
  (2, 1) : 0.1, 0.9;
}
