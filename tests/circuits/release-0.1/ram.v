// Release 0.1 made latches of the memory, and each word a bus.
module ram(input clk, input [4:0] address, input [9:0] data, output reg [9:0] y);
  reg [9:0] words [0:31];
  always @(posedge clk) begin words[address] <= data + y; y <= words[~address]; end
endmodule
