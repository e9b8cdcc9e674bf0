// Release 0.2 read the case as 0, and so dropped the registers that only it reads.
module lookup(input clk, input [3:0] a, output reg [7:0] sum, output reg [7:0] product);
  reg [2:0] index;
  reg [7:0] entry;
  always @* case (index)
    0: entry = 10;  1: entry = 31;  2: entry = 72;  3: entry = 13;
    4: entry = 94;  5: entry = 55;  6: entry = 16;  7: entry = 87;
  endcase
  always @(posedge clk) begin
    index <= index + a[2:0];
    sum <= sum + entry + a;
    product <= product * a + sum;
  end
endmodule
