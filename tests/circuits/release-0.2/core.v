// Release 0.1 left the registers with a reset unnamed, and coded the state anew.
module accumulator(input clk, rst_n, input [7:0] a, output reg [7:0] sum);
  always @(posedge clk or negedge rst_n) if (!rst_n) sum <= 5; else sum <= sum + a;
endmodule

module core(input clk, rst_n, input [7:0] a, output [7:0] y, output busy);
  wire [7:0] first, second;
  reg [7:0] product, mixed;
  reg [1:0] state;
  accumulator u(clk, rst_n, a, first), v(clk, rst_n, first, second);
  always @(posedge clk) begin
    product <= first * a;
    mixed <= product + (second ^ mixed);
    if (a == 15) state <= 0;
    else case (state) 0: if (a[0]) state <= 1; 1: state <= 2; 2: if (a[1]) state <= 3; 3: state <= 0; endcase
  end
  assign y = ~mixed, busy = state == 2;
endmodule
