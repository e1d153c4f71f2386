import java.io.IOException;
import java.lang.reflect.Field;
import java.util.ArrayList;
import java.util.List;
import sun.misc.Unsafe;

/** What a job's process does wrong: `none`, `throw`, `heap:MIB` to keep that much on the heap, or `native:MIB` outside it. */
public class Trouble {
  private static final int MIB = 1 << 20;
  private static final List<byte[]> KEPT = new ArrayList<>();

  public static void cause(String trouble) throws Exception {
    String[] words = trouble.split(":");
    switch (words[0]) {
      case "throw":
        throw new IllegalStateException("cannot load the orders", new IOException("row 17 has no customer"));
      case "heap":
        while (KEPT.size() < Integer.parseInt(words[1]) * 8) KEPT.add(new byte[MIB / 8]);
        break;
      case "native":
        Field field = Unsafe.class.getDeclaredField("theUnsafe");
        field.setAccessible(true);
        Unsafe unsafe = (Unsafe) field.get(null);
        long bytes = Long.parseLong(words[1]) * MIB;
        unsafe.setMemory(unsafe.allocateMemory(bytes), bytes, (byte) 1);
        // The NodeManager looks every three seconds, and spares a process that it sees for the first time.
        Thread.sleep(8000);
        break;
      default:
    }
  }
}
